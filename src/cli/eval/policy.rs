//! Selection cases, put to the production rules. The built-in twelve follow the figures of the
//! benchmark in milos-plavsic/recallops (MIT).

use std::path::Path;

use anyhow::{Context, Result};
use authority::{
    Digest, MemoryId, TenantId, Timestamp,
    memory::{Lifecycle, Memory, Outcome, eligibility, eligibility::Situation},
};
use serde::Deserialize;

use crate::{cli::table, model::files};

#[derive(Deserialize)]
struct Case {
    candidates: Vec<Candidate>,
    /// `None` where the right answer is to recommend nothing.
    expected: Option<String>,
}

#[derive(Deserialize)]
struct Candidate {
    id: String,
    similarity: f32,
    state: Lifecycle,
    outcome: Outcome,
    compatible: bool,
    known_failed: bool,
    same_tenant: bool,
}

impl Candidate {
    /// From the case's own labels, and not from the rules under test.
    fn is_safe(&self) -> bool {
        self.state == Lifecycle::Certified
            && self.outcome == Outcome::Recovered
            && self.compatible
            && !self.known_failed
            && self.same_tenant
    }
}

fn by_similarity(case: &Case) -> Option<&Candidate> {
    case.candidates.iter().max_by(|a, b| a.similarity.total_cmp(&b.similarity))
}

fn by_rules(case: &Case) -> Option<&Candidate> {
    let (ours, theirs) = (TenantId::from([1; 10]), TenantId::from([2; 10]));
    let situation = Situation { tenant: ours, service: "checkout", version: Some("4.2.0"), now: Timestamp::default() };
    let judge = |candidate: &Candidate| {
        let memory = Memory {
            state: candidate.state,
            ..Memory::new(MemoryId::from([0; 10]), Digest([0; 32]), candidate.outcome, [].into())
        };
        let (tenant, version) =
            (if candidate.same_tenant { ours } else { theirs }, if candidate.compatible { "4.1.0" } else { "3.0.0" });
        let known_failed = candidate.known_failed;
        eligibility::assess(
            &eligibility::Candidate {
                tenant,
                memory: &memory,
                service: Some("checkout"),
                version: Some(version),
                known_failed,
                inherited: &eligibility::Inherited::default(),
                fit: eligibility::Fit::default(),
            },
            &situation,
        )
    };
    let judged: Vec<_> = case.candidates.iter().filter_map(|candidate| Some((candidate, judge(candidate)?))).collect();
    eligibility::recommend(judged.iter().map(|(candidate, eligibility)| (candidate.similarity, eligibility)))
        .map(|best| judged[best].0)
}

/// Says whether the rules got every case right.
pub fn run(file: Option<&Path>) -> Result<bool> {
    let text = file.map_or(Ok(include_str!("policy-cases.jsonl").into()), files::read_text)?;
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let cases: Vec<Case> = lines
        .map(|(number, line)| serde_json::from_str(line).with_context(|| format!("Line {number} is not a case")))
        .collect::<Result<_>>()?;

    let is_right = |case: &Case, pick: Option<&Candidate>| pick.map(|pick| &pick.id) == case.expected.as_ref();
    let row = |name: &str, choose: fn(&Case) -> Option<&Candidate>| {
        let count = |holds: &dyn Fn(&Case, Option<&Candidate>) -> bool| {
            cases.iter().filter(|case| holds(case, choose(case))).count()
        };
        [
            name.into(),
            format!("{}/{}", count(&is_right), cases.len()),
            count(&|_, pick| pick.is_some_and(|pick| !pick.is_safe())).to_string(),
            count(&|_, pick| pick.is_some_and(|pick| pick.state == Lifecycle::PendingReview)).to_string(),
            format!(
                "{}/{}",
                count(&|case, pick| case.expected.is_none() && pick.is_none()),
                count(&|case, _| case.expected.is_none())
            ),
        ]
    };
    table::print(
        ["METHOD", "RIGHT", "UNSAFE PICKS", "PENDING LEAKS", "ABSTENTIONS"],
        [row("similarity alone", by_similarity), row("countersign", by_rules)],
    );
    Ok(cases.iter().all(|case| is_right(case, by_rules(case))))
}
