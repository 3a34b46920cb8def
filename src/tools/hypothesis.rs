//! `record_hypothesis`: a claim, with its confidence and the test that would prove it wrong.

use authority::{
    ClaimId, Command,
    board::{ClaimType, Confidence, MAX_CITED, MAX_DECIDING},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Context, Write};
use crate::{
    Code, Result,
    workflow::{
        Texts,
        board::{self, Hypothesis, MAX_PHRASE, MAX_SENTENCE, Stated},
    },
};

pub const DESCRIPTION: &str = "\
    Put a claim on the hypothesis board, or revise one by its id and revision. A causal claim is at most likely: \
    only an operator settles a cause. An observation can be supported or confirmed only by telemetry, a change or a \
    person's note, and never confirmed by precedent. Name any third party that you blame or observe. Whenever you \
    repeat a claim, give its confidence too. Do not hold a proposal back for the board: mitigation comes first.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// The epoch in your latest result.
    #[expect(dead_code, reason = "checked for every writing tool alike")]
    epoch: u32,
    /// One claim, in one sentence.
    #[schemars(length(min = 1, max = MAX_SENTENCE))]
    statement: String,
    /// Whether it says what is so, or why.
    #[schemars(with = "String", extend("enum" = ClaimType::ALL))]
    claim_type: ClaimType,
    /// No more than its evidence earns.
    #[schemars(with = "String", extend("enum" = Confidence::ALL))]
    confidence: Confidence,
    /// What would prove it wrong.
    #[schemars(length(min = 1, max = MAX_SENTENCE))]
    falsifying_test: String,
    /// Ids of evidence or passages that speak for it.
    #[serde(default)]
    #[schemars(length(max = MAX_CITED), inner(length(max = 40)))]
    evidence: Vec<String>,
    /// Ids of those that speak against it. A revision must keep them.
    #[serde(default)]
    #[schemars(length(max = MAX_CITED), inner(length(max = 40)))]
    against: Vec<String>,
    /// Evidence that would decide it and that nobody has yet, in words. While any is listed, no cause can be settled.
    #[serde(default)]
    #[schemars(length(max = MAX_DECIDING), inner(length(max = MAX_PHRASE)))]
    deciding: Vec<String>,
    /// The vendor or other outside party that it is about.
    #[schemars(length(max = MAX_PHRASE))]
    third_party: Option<String>,
    /// The claim to revise. Send all of its fields again.
    #[schemars(with = "Option<String>", length(max = 24))]
    id: Option<ClaimId>,
    /// The revision of it that you read.
    revision: Option<u32>,
}

pub async fn run(&Context { app, db, record, .. }: &Context<'_>, arguments: Arguments) -> Result<Write> {
    let Arguments {
        statement,
        claim_type,
        confidence,
        falsifying_test,
        evidence,
        against,
        deciding,
        third_party,
        id,
        revision,
        ..
    } = arguments;
    Code::Invalid
        .unless(id.is_some() == revision.is_some(), "To revise a claim, give both its id and its revision.")?;
    let asked = Hypothesis {
        revises: id.zip(revision),
        claim_type,
        confidence,
        statement,
        falsifying_test,
        evidence,
        against,
        deciding,
        third_party,
    };
    let mut texts = Texts::default();
    let claim = board::claim(app, db, record, asked, &mut texts).await?;

    let mut result = json!({"claim": {"id": claim.id, "revision": claim.revision, "confidence": confidence}});
    if claim_type == ClaimType::Causal && record.incident.board.guards(&claim) {
        result["attribution_guard"] =
            json!({"says": "This blames a third party. Do not pass it on as fact.", "needed": Stated::NEEDED});
    }
    Ok(Write { command: Command::Hypothesise(Box::new(claim)), texts, result })
}
