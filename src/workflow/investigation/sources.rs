//! The answers of outside tools as evidence: those of MCP servers, and the [`probes`] of runners.

use serde_json::Value;

use super::{
    evidence::{Finding, unavailable},
    probes,
    sight::Sight,
};
use crate::{
    Code, Result,
    integrations::evidence::mcp::{Arguments, Definition, McpServer, Outcome, Withheld},
    model::text,
    redaction::Redacted,
    settings::{Settings, ToolSource},
    store::{
        investigation::evidence::{About, Evidence},
        runners::{self, RunnerRecord},
    },
    workflow::Workflow,
    workflow::gate::Pass,
};

/// In characters of JSON.
pub const MAX_ARGUMENTS: usize = 4_000;
const MAX_KEPT: usize = 12_000;
pub const NOTHING_LEARNED: &str = "The tool reported an error. That does not show that all is well.";

pub enum Called {
    Found(Box<Evidence>),
    /// The tool's own words for its error. They are not evidence.
    Failed(Redacted),
}

/// Nothing in an answer says whose data it is, so only the settings can narrow that.
fn about(source: &ToolSource) -> About {
    source.services.clone().map_or(About::Anything, About::Services)
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Server(&'a str, &'a ToolSource),
    Runner(&'a RunnerRecord),
}

impl<'a> Source<'a> {
    pub fn name(self) -> &'a str {
        match self {
            Self::Server(name, _) => name,
            Self::Runner(runner) => &runner.name,
        }
    }

    pub fn tools(self) -> Vec<&'a String> {
        match self {
            Self::Server(_, source) => source.tools.keys().collect(),
            Self::Runner(runner) => runner.listing.probes().map(|(name, _)| name).collect(),
        }
    }

    /// A source that the caller may not use is unknown in just the same way as one that does not exist.
    pub fn named(usable: &[Self], name: &str) -> Result<Self> {
        let names = || text::list(usable.iter().map(|source| source.name()));
        let found = usable.iter().copied().find(|source| source.name() == name);
        found.ok_or_else(|| Code::Invalid.because(format!("Name one of these sources: {}.", names())))
    }
}

/// The sources that have a pinned tool or a probe, and that this caller may use.
pub fn usable<'a>(settings: &'a Settings, runners: &'a [RunnerRecord], sight: &Sight) -> Vec<Source<'a>> {
    let servers =
        settings.sources.iter().filter(|(_, source)| !source.tools.is_empty() && sight.covers(&about(source)));
    let runners = runners.iter().filter(|runner| probes::is_usable(runner, settings, sight));
    servers.map(|(name, source)| Source::Server(name, source)).chain(runners.map(Source::Runner)).collect()
}

/// Why the settings give this caller no source. It may still have a runner's probes.
pub fn why_none(settings: &Settings, sight: &Sight) -> Option<&'static str> {
    if usable(settings, &[], &Sight::Everything).is_empty() {
        return Some("The settings pin no tool of an outside source.");
    }
    usable(settings, &[], sight)
        .is_empty()
        .then_some("Each outside source may hold data of services that you may not read.")
}

/// Each pinned tool of a server, with its definition or with why it is withheld now.
pub async fn tools(pass: &mut Pass<'_>, server: &McpServer) -> Result<Vec<(String, Result<Definition, Withheld>)>> {
    let listed = pass.unlocked(server.definitions()).await?.map_err(|error| unavailable(pass.workflow, &error))?;
    let pins = server.settings.tools.iter();
    Ok(pins.map(|(name, pin)| (name.clone(), Definition::pinned(&listed, name, pin).cloned())).collect())
}

/// Calls a pinned tool or a probe. `arguments` is a JSON object, as text.
pub async fn call(pass: &mut Pass<'_>, source: &str, tool: &str, arguments: Option<&str>) -> Result<Called> {
    let (workflow, arguments) = (pass.workflow, arguments.unwrap_or("{}"));
    let runners = runners::all(&pass.tx, pass.who.tenant).await?;
    match Source::named(&usable(&workflow.settings, &runners, &pass.sight()), source)? {
        Source::Server(name, _) => call_server(pass, name, tool, arguments).await,
        Source::Runner(runner) => probes::call(pass, runner, tool, arguments).await,
    }
}

async fn call_server(pass: &mut Pass<'_>, source: &str, tool: &str, arguments: &str) -> Result<Called> {
    let workflow = pass.workflow;
    let server = &workflow.sources[source];
    let Some(pin) = server.settings.tools.get(tool) else {
        let names = text::clip(&text::list(server.settings.tools.keys()), 400);
        return Err(Code::Invalid.because(format!("Only these tools of {source} may be called: {names}.")));
    };
    let Ok(arguments) = serde_json::from_str::<Arguments>(arguments) else {
        return Err(Code::Invalid.because(r#"The arguments must be one JSON object, such as {"name": "value"}."#));
    };
    let mut query = Value::from(arguments.clone());
    workflow.redactor.clean_json(&mut query);

    let outcome = pass.unlocked(server.call(tool, pin, arguments)).await?;
    let parts = match outcome.map_err(|error| unavailable(workflow, &error))? {
        Outcome::Answered(parts) => parts,
        Outcome::Failed(words) => return Ok(Called::Failed(workflow.redact(text::storable(&words)).clip(1_000))),
        Outcome::Misfit(fault) => return Err(Code::Invalid.because(workflow.redact(fault))),
        Outcome::Withheld(reason) => {
            return Err(Code::Conflict.because(format!(
                "The tool {tool} of {source} is withheld and was not called: {reason}. An administrator can read it \
                 again with countersign sources pin {source}."
            )));
        }
    };
    keep(pass, source, about(&server.settings), &format!("{tool} {query}"), &parts).await
}

/// Keeps what `source` answered when it was `asked`, which has been cleaned.
pub(super) async fn keep(pass: &Pass<'_>, source: &str, about: About, asked: &str, parts: &[String]) -> Result<Called> {
    let answer = Vec::from_iter(parts.iter().filter_map(|part| clean(pass.workflow, part))).join("\n");
    if answer.is_empty() {
        return Err(
            Code::Conflict.because("The tool's answer holds no text or data. That does not show that all is well.")
        );
    }
    let length = answer.chars().count();
    let cut = if length > MAX_KEPT { format!(" (the first {MAX_KEPT} of {length} characters)") } else { String::new() };
    let text = Redacted::exact(format!("{source}, {asked}{cut}:\n{}", text::clip(&answer, MAX_KEPT)));
    let finding = Finding::fetched(source, about, text);
    Ok(Called::Found(Box::new(finding.keep(pass).await?)))
}

/// The text without its credentials, or `None` if it says nothing.
fn clean(workflow: &Workflow, text: &str) -> Option<String> {
    let is_empty = text.trim().is_empty() || serde_json::from_str(text).is_ok_and(|json| is_hollow(&json));
    (!is_empty).then(|| workflow.redact_answer(text).into())
}

/// Such as `{"results": []}`.
fn is_hollow(json: &Value) -> bool {
    match json {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.iter().all(is_hollow),
        Value::Object(members) => members.values().all(is_hollow),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
