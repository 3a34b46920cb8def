//! What a runner and the server say to each other. The runner always speaks first.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
    time::Duration,
};

use authority::{
    Unreadable,
    incident::{command::Dispatched, proposal::Params},
    json_column, textual,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const POLL_PATH: &str = "/api/v1/runner/poll";
pub const REPORT_PATH: &str = "/api/v1/runner/report";

/// How long the server holds a poll for which it has no work.
pub const LONGEST_POLL: Duration = Duration::from_secs(10);
/// An agent's client gives up on a call after a minute.
pub const LONGEST_PROBE: Duration = Duration::from_secs(30);
pub const MAX_SCRIPTS: usize = 100;
pub const MAX_DESCRIPTION: usize = 200;
pub const NAMING: &str = "1 to 48 letters, digits, _ or -";

/// For a runner, a script, an action, a parameter or a check.
pub fn is_name(name: &str) -> bool {
    (1..=48).contains(&name.len()) && name.bytes().all(|c| c.is_ascii_alphanumeric() || b"_-".contains(&c))
}

const GAP: &str = " bytes are left out]";

/// The line that stands for the middle of an output that is too long.
pub fn gap(bytes: u64) -> String {
    format!("[{bytes}{GAP}\n")
}

/// Whether nothing else is left of it, because it was one long line.
pub fn is_all_gap(output: &str) -> bool {
    let bytes = output.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(GAP));
    bytes.is_some_and(|bytes| bytes.parse::<u64>().is_ok())
}

/// A step's [run id](authority::incident::proposal::Proposal::run_id), or a random one for a probe. It is safe as the
/// name of a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkId(String);

impl WorkId {
    pub fn random() -> Self {
        Self(hex::encode(super::random::bytes::<16>()))
    }

    pub fn of_step(proposal: authority::Digest, position: u32) -> Self {
        Self(authority::incident::proposal::Proposal::run_id(proposal, position))
    }
}

impl FromStr for WorkId {
    type Err = Unreadable;

    fn from_str(text: &str) -> Result<Self, Unreadable> {
        let is_plain = (1..=80).contains(&text.len()) && text.bytes().all(|c| b"0123456789abcdef-".contains(&c));
        is_plain.then(|| Self(text.into())).ok_or_else(|| Unreadable("an id of up to 80 hex digits and dashes".into()))
    }
}

impl fmt::Display for WorkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

textual!(WorkId);

/// A runner says what it is, and asks for work.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RunnerPoll")]
pub struct Poll {
    pub name: String,
    /// Names its state folder. Only that folder knows what became of the work that was handed to it.
    pub instance: String,
    pub listing: Listing,
    /// The work that it is doing, or has yet to report.
    pub holds: BTreeSet<WorkId>,
    /// Whether the answer may wait for work to arrive.
    pub waits: bool,
}

/// What a runner's file offers. The server uses it only to inform people and agents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RunnerListing")]
pub struct Listing {
    /// The only services whose data its probes show. With none, they may show anyone's.
    pub services: BTreeSet<String>,
    pub scripts: BTreeMap<String, Listed>,
}

json_column!(Listing);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RunnerListed")]
pub struct Listed {
    pub description: Option<String>,
    pub read_only: bool,
    /// A JSON Schema of its parameters.
    pub params: Value,
}

impl Listing {
    pub fn probes(&self) -> impl Iterator<Item = (&String, &Listed)> {
        self.scripts.iter().filter(|(_, script)| script.read_only)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RunnerPolled")]
pub struct Polled {
    pub work: Option<Work>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RunnerWork")]
pub struct Work {
    pub id: WorkId,
    pub order: Order,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[schemars(rename = "RunnerOrder")]
pub enum Order {
    /// Run an approved step. The parcel is left unread here, so that one that cannot be read is refused like any other.
    Run {
        parcel: Value,
    },
    Probe {
        script: String,
        params: Params,
    },
    /// Say what became of work that was handed over, and that the runner no longer holds.
    Account,
}

json_column!(Order);

/// How some work stands. One with no ending says that the script still runs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RunnerReport")]
pub struct Report {
    pub id: WorkId,
    /// All that is kept so far, never only what is new, so that it can be redacted as a whole.
    pub output: String,
    pub ending: Option<Ending>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RunnerEnding")]
pub struct Ending {
    pub outcome: Dispatched,
    pub detail: String,
    pub exit_code: Option<u8>,
}

json_column!(Ending);

impl Ending {
    pub fn new(outcome: Dispatched, detail: impl Into<String>) -> Self {
        Self { outcome, detail: detail.into(), exit_code: None }
    }
}
