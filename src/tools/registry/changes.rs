//! `list_changes`: what changed near the onset.

use authority::tenant::TokenScope;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Result,
    tools::{Call, Tool, shape},
    workflow::{gate::Effect, investigation::changes},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// From the last result, for its next page.
    #[schemars(length(max = 10))]
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    onset: String,
    changes: Vec<shape::Evidence>,
    /// Why the list may be incomplete.
    untrusted: Option<String>,
    cursor: Option<String>,
}

pub struct ListChanges;

impl Tool for ListChanges {
    const NAME: &str = "list_changes";
    const DESCRIPTION: &str = "\
        List deployments, rollouts, fixes and other changes to this service and all that it depends on, nearest to the \
        onset first, each with an evidence id. The onset is when the alert first came, which is usually a little \
        after the fault began. Nearness in time suggests a cause and does not prove one.";
    const EFFECT: Effect = Effect::Reads;
    const SCOPES: &[TokenScope] = &[TokenScope::Triage, TokenScope::Investigate, TokenScope::Remediate];

    type Arguments = Arguments;
    type Output = Output;

    async fn run(call: &mut Call<'_>, arguments: Arguments) -> Result<Output> {
        let page = shape::Page::at(arguments.cursor.as_deref(), call.room)?;
        let changes::Collected { onset, evidence, gap } = changes::collect(&mut call.pass).await?;
        let onset = onset.to_string();
        let (changes, cursor) =
            page.fill(&(&onset, &gap), evidence.into_iter().skip(page.position).map(shape::Evidence::from));
        Ok(Output { onset, changes, untrusted: gap, cursor })
    }
}
