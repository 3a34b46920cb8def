//! What each type of job is told. These are stored as JSON, so a field keeps its name.

use authority::{Bytes, Digest, IncidentId, MemoryId, PersonId, Timestamp, TokenId};
use serde::{Deserialize, Serialize};

use super::{Lane, Payload};
use crate::model::notice::{Notice, Occasion};

/// Do whatever the application owes the incident by now.
#[derive(Serialize, Deserialize)]
pub struct Advance {
    pub incident: IncidentId,
}

impl Payload for Advance {
    const TYPE: &str = "advance";

    fn incident(&self) -> Option<IncidentId> {
        Some(self.incident)
    }

    fn describe(&self) -> String {
        format!("The next step of {}", self.incident)
    }
}

/// Keep the room's chart of a slow fix fresh, and look for its late recovery.
#[derive(Serialize, Deserialize)]
pub struct FollowFix {
    pub incident: IncidentId,
    pub attempt: Digest,
}

impl Payload for FollowFix {
    const TYPE: &str = "follow_fix";

    fn incident(&self) -> Option<IncidentId> {
        Some(self.incident)
    }

    fn describe(&self) -> String {
        format!("Following the fix of {}", self.incident)
    }
}

/// Keep the chart of this waiting proposal fresh.
#[derive(Serialize, Deserialize)]
pub struct WatchFault {
    pub incident: IncidentId,
    pub attempt: Digest,
}

impl Payload for WatchFault {
    const TYPE: &str = "watch_fault";
    const LANE: Lane = Lane::Charting;

    fn incident(&self) -> Option<IncidentId> {
        Some(self.incident)
    }

    fn describe(&self) -> String {
        format!("Reading the checks of {}", self.incident)
    }
}

/// Tell whoever should know of this incident's group.
#[derive(Serialize, Deserialize)]
pub struct TendGroup {
    pub incident: IncidentId,
}

impl Payload for TendGroup {
    const TYPE: &str = "tend_group";
    const LANE: Lane = Lane::Grouping;

    fn incident(&self) -> Option<IncidentId> {
        Some(self.incident)
    }

    fn describe(&self) -> String {
        format!("Announcing {} and its group", self.incident)
    }
}

/// Send this channel a summary of the openings that a flood has held back.
#[derive(Serialize, Deserialize)]
pub struct SummariseFlood {
    pub channel: String,
}

impl Payload for SummariseFlood {
    const TYPE: &str = "summarise_flood";
    const LANE: Lane = Lane::Grouping;

    fn incident(&self) -> Option<IncidentId> {
        None
    }

    fn describe(&self) -> String {
        format!("Summing up a flood for {}", self.channel)
    }
}

/// Close the incident if its alerts have all resolved and stayed quiet.
#[derive(Serialize, Deserialize)]
pub struct SelfResolve {
    pub incident: IncidentId,
}

impl Payload for SelfResolve {
    const TYPE: &str = "self_resolve";

    fn incident(&self) -> Option<IncidentId> {
        Some(self.incident)
    }

    fn describe(&self) -> String {
        format!("Closing {} if it has gone quiet", self.incident)
    }
}

/// Ask the metrics source which version of the service is running.
#[derive(Serialize, Deserialize)]
pub struct LearnVersion {
    pub incident: IncidentId,
}

impl Payload for LearnVersion {
    const TYPE: &str = "learn_version";

    fn incident(&self) -> Option<IncidentId> {
        Some(self.incident)
    }

    fn describe(&self) -> String {
        format!("Looking up the running version for {}", self.incident)
    }
}

/// Rank the suspects of an incident that has just opened.
#[derive(Serialize, Deserialize)]
pub struct TakeFirstLook {
    pub incident: IncidentId,
}

impl Payload for TakeFirstLook {
    const TYPE: &str = "take_first_look";
    const LANE: Lane = Lane::Looking;

    fn incident(&self) -> Option<IncidentId> {
        Some(self.incident)
    }

    fn describe(&self) -> String {
        format!("The first look at {}", self.incident)
    }
}

/// Speak up if an alert has gone on firing since the incident settled.
#[derive(Serialize, Deserialize)]
pub struct LookForStragglers {
    pub incident: IncidentId,
}

impl Payload for LookForStragglers {
    const TYPE: &str = "look_for_stragglers";

    fn incident(&self) -> Option<IncidentId> {
        Some(self.incident)
    }

    fn describe(&self) -> String {
        format!("Looking for alerts that outlive {}", self.incident)
    }
}

/// Speak up if this proposal is still unanswered.
#[derive(Serialize, Deserialize)]
pub struct Remind {
    pub incident: IncidentId,
    pub attempt: Digest,
    pub occasion: Occasion,
}

impl Payload for Remind {
    const TYPE: &str = "remind";

    fn incident(&self) -> Option<IncidentId> {
        Some(self.incident)
    }

    fn describe(&self) -> String {
        format!("Reminding people of the proposal on {}", self.incident)
    }
}

/// Tell the channels that a token is about to expire.
#[derive(Serialize, Deserialize)]
pub struct WarnOfExpiry {
    pub token: TokenId,
}

impl Payload for WarnOfExpiry {
    const TYPE: &str = "warn_of_expiry";

    fn incident(&self) -> Option<IncidentId> {
        None
    }

    fn describe(&self) -> String {
        format!("Warning that {} expires", self.token)
    }
}

/// Send a notice through one channel. Its `id` stays the same across retries.
#[derive(Clone, Serialize, Deserialize)]
pub struct Notify {
    pub channel: String,
    pub id: String,
    pub notice: Notice,
    /// The pager's key for a page other than the incident's first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page: Option<String>,
    /// The only one of the channel's recipients that this is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipient: Option<String>,
}

impl Payload for Notify {
    const TYPE: &str = "notify";
    const LANE: Lane = Lane::Notices;

    fn incident(&self) -> Option<IncidentId> {
        self.notice.incident
    }

    fn describe(&self) -> String {
        let recipient = self.recipient.as_ref().map(|recipient| format!(" ({recipient})")).unwrap_or_default();
        format!("To {}{recipient}: {}", self.channel, self.notice.headline)
    }
}

/// Bring the message that stands for this incident in this channel up to date.
#[derive(Serialize, Deserialize)]
pub struct RefreshThread {
    pub channel: String,
    pub incident: IncidentId,
}

impl Payload for RefreshThread {
    const TYPE: &str = "refresh_thread";
    const LANE: Lane = Lane::Notices;

    fn incident(&self) -> Option<IncidentId> {
        Some(self.incident)
    }

    fn describe(&self) -> String {
        format!("To {}: bringing its message up to date", self.channel)
    }
}

/// Remind a follow-up's owner, if it is open and that is due.
#[derive(Serialize, Deserialize)]
pub struct RemindOwner {
    pub incident: IncidentId,
    pub follow_up: i64,
}

impl Payload for RemindOwner {
    const TYPE: &str = "remind_owner";

    fn incident(&self) -> Option<IncidentId> {
        Some(self.incident)
    }

    fn describe(&self) -> String {
        format!("Reminding someone of a follow-up of {}", self.incident)
    }
}

/// Tell a paired device that a decision waits at this path.
#[derive(Serialize, Deserialize)]
pub struct Push {
    pub person: PersonId,
    pub credential: Bytes,
    pub incident: Option<IncidentId>,
    pub text: String,
    pub path: String,
    pub expires_at: Timestamp,
}

impl Payload for Push {
    const TYPE: &str = "push";
    const LANE: Lane = Lane::Pushing;

    fn incident(&self) -> Option<IncidentId> {
        self.incident
    }

    fn describe(&self) -> String {
        format!("To a paired device: {}", self.text)
    }
}

/// Issue a receipt for the first `events` events of an incident.
#[derive(Serialize, Deserialize)]
pub struct Sign {
    pub incident: IncidentId,
    pub events: u32,
}

impl Payload for Sign {
    const TYPE: &str = "sign";
    const LANE: Lane = Lane::Signing;

    fn incident(&self) -> Option<IncidentId> {
        Some(self.incident)
    }

    fn describe(&self) -> String {
        format!("Signing the receipt of {}", self.incident)
    }
}

/// Issue a receipt for whatever is new on the tenant's own chain.
#[derive(Serialize, Deserialize)]
pub struct SignTenant {}

impl Payload for SignTenant {
    const TYPE: &str = "sign_tenant";
    const LANE: Lane = Lane::Signing;

    fn incident(&self) -> Option<IncidentId> {
        None
    }

    fn describe(&self) -> String {
        "Signing the receipt of the team's own changes".into()
    }
}

/// Log any receipts that are not in the log, and sign its checkpoint with today's key and name.
#[derive(Serialize, Deserialize)]
pub struct ExtendLog {}

impl Payload for ExtendLog {
    const TYPE: &str = "extend_log";
    const LANE: Lane = Lane::Signing;

    fn incident(&self) -> Option<IncidentId> {
        None
    }

    fn describe(&self) -> String {
        "Adding receipts to the log".into()
    }
}

/// Copy a receipt to the archive.
#[derive(Serialize, Deserialize)]
pub struct Archive {
    pub number: i32,
}

impl Payload for Archive {
    const TYPE: &str = "archive";
    const LANE: Lane = Lane::Archiving;

    fn incident(&self) -> Option<IncidentId> {
        None
    }

    fn describe(&self) -> String {
        format!("Archiving receipt {}", self.number)
    }
}

/// Record that a certified memory has reached its expiry.
#[derive(Serialize, Deserialize)]
pub struct ExpireMemory {
    pub memory: MemoryId,
}

impl Payload for ExpireMemory {
    const TYPE: &str = "expire_memory";

    fn incident(&self) -> Option<IncidentId> {
        None
    }

    fn describe(&self) -> String {
        format!("Withdrawing {}", self.memory)
    }
}

/// Send a memory back for review. Its fix failed when it was reused, in the attempt that left `failure`.
#[derive(Serialize, Deserialize)]
pub struct ReopenMemory {
    pub memory: MemoryId,
    pub failure: MemoryId,
}

impl Payload for ReopenMemory {
    const TYPE: &str = "reopen_memory";

    fn incident(&self) -> Option<IncidentId> {
        None
    }

    fn describe(&self) -> String {
        format!("Withdrawing {}", self.memory)
    }
}
