//! `query_logs`: what is new in a service's log, or its lines that hold some text.

use authority::tenant::TokenScope;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Result,
    integrations::evidence::logs::Logs,
    model::alert::MAX_NAME,
    settings::Settings,
    tools::{Call, Tool, shape, shape::Shorten},
    workflow::{
        gate::Effect,
        investigation::{logs, sight::Sight},
    },
};

/// What a result takes beside the text of its evidence.
const FRAME: usize = 190;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// Whose log to read. The default is this incident's service.
    #[schemars(length(max = MAX_NAME))]
    service: Option<String>,
    /// Gives the lines that hold this text, in any case. It is no regular expression, but <*> stands for anything.
    #[schemars(length(max = logs::MAX_CONTAINS))]
    contains: Option<String>,
    /// Only what was logged in the last so many minutes. The default reaches two hours back from the onset.
    #[schemars(range(min = 1, max = logs::MAX_MINUTES))]
    minutes: Option<u32>,
    /// From the last result, for its next page. Repeat the other arguments.
    #[schemars(length(max = 40))]
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    evidence: shape::Evidence,
    /// Part of the log was not read. The evidence says which.
    incomplete: Option<bool>,
    cursor: Option<String>,
}

pub struct QueryLogs;

impl Tool for QueryLogs {
    const NAME: &str = "query_logs";
    const DESCRIPTION: &str = "\
        Read the log of any service, and get an evidence id. Begin without contains: that gives patterns, those that \
        are new or have grown near the onset first, each with its counts before and after and an example. The onset \
        is when the alert came, so the fault may be a little older. Then use contains for the lines themselves, newest \
        first, with whole stack traces. If an error names another service, read that one's log next.";
    const EFFECT: Effect = Effect::Fetches;
    const SCOPES: &[TokenScope] = &[TokenScope::Triage, TokenScope::Investigate, TokenScope::Remediate];

    type Arguments = Arguments;
    type Output = Output;

    fn why_no_source(settings: &Settings, sight: &Sight) -> Option<&'static str> {
        if Logs::are_in(settings) { sight.why_blind() } else { Some("No source of logs is set up.") }
    }

    async fn run(call: &mut Call<'_>, Arguments { service, contains, minutes, cursor }: Arguments) -> Result<Output> {
        let asked = logs::Asked {
            service: service.as_deref(),
            contains: contains.as_deref(),
            minutes,
            cursor: cursor.as_deref(),
        };
        let page = logs::query(&mut call.pass, &asked, call.room.saturating_sub(FRAME)).await?;
        let output =
            Output { evidence: page.evidence.into(), incomplete: shape::flag(page.is_incomplete), cursor: page.cursor };
        Ok(output.within(call.room))
    }
}

impl Shorten for Output {
    fn texts(&mut self) -> Vec<&mut String> {
        self.evidence.texts()
    }
}
