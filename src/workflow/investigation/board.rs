//! Claims on their way to the board, and read back from it.

use std::collections::BTreeSet;

use authority::{
    ClaimId, Command, Sealed,
    investigation::board::{Board, Cited, Claim, ClaimType, Confidence, Overreach, Source},
};

use super::evidence;
use crate::{
    Code, Result,
    catalog::Catalog,
    db::Db,
    model::{random, text},
    store::incident::incidents::IncidentRecord,
    workflow::{Texts, Workflow, incident::History},
};

pub const MAX_SENTENCE: usize = 300;
pub const MAX_PHRASE: usize = 120;

/// What an agent or an operator asks to put on the board.
pub struct Hypothesis {
    /// The claim and the revision of it that this replaces.
    pub revises: Option<(ClaimId, u32)>,
    pub claim_type: ClaimType,
    pub confidence: Confidence,
    pub statement: String,
    pub falsifying_test: String,
    pub evidence: Vec<String>,
    pub against: Vec<String>,
    pub deciding: Vec<String>,
    pub third_party: Option<String>,
}

pub async fn claim(
    workflow: &Workflow,
    db: &Db,
    record: &IncidentRecord,
    catalog: &Catalog,
    asked: Hypothesis,
    texts: &mut Texts,
) -> Result<Claim> {
    let mut seal = |what: &str, text: &str, limit: usize| -> Result<Sealed> {
        let fits = text.trim().chars().count() <= limit && text.contains(char::is_alphanumeric);
        Code::Invalid.unless(fits, format!("Give {what}, in up to {limit} characters."))?;
        Ok(texts.seal(workflow.redact(text).one_line()))
    };
    let statement = seal("the claim as one statement", &asked.statement, MAX_SENTENCE)?;
    let falsifying_test =
        seal("a falsifying_test: what would prove this claim wrong", &asked.falsifying_test, MAX_SENTENCE)?;
    // Earlier text is needed only to match a revision's deciding items, or a party that the board names.
    let looks_back =
        asked.revises.is_some() || record.incident.board.claims.iter().any(|claim| claim.third_party.is_some());
    let history = if looks_back { History::of(db, record).await? } else { History::default() };
    let earlier = asked.revises.and_then(|(id, _)| record.incident.board.get(id));
    let kept = |item: &str| {
        earlier?
            .deciding
            .iter()
            .copied()
            .find(|listed| history.texts.open(listed) == &*workflow.redact(item).one_line())
    };
    let deciding = asked
        .deciding
        .iter()
        .map(|item| kept(item).map_or_else(|| seal("each deciding piece of evidence", item, MAX_PHRASE), Ok))
        .collect::<Result<_>>()?;

    let evidence = cite_all(workflow, db, record, &asked.evidence, texts).await?;
    let against = cite_all(workflow, db, record, &asked.against, texts).await?;
    let distinct = evidence.iter().chain(&against).map(|cited| &cited.id).collect::<BTreeSet<_>>().len();
    Code::Invalid
        .unless(distinct == evidence.len() + against.len(), "Cite each piece of evidence once, on one side.")?;
    let (id, revision) = asked.revises.map_or((random::id(), 1), |(id, revision)| (id, revision.saturating_add(1)));
    let third_party = party(workflow, catalog, record, &history, &asked, texts);
    Ok(Claim {
        id,
        revision,
        claim_type: asked.claim_type,
        confidence: asked.confidence,
        statement,
        falsifying_test,
        evidence,
        against,
        deciding,
        third_party,
    })
}

async fn cite_all(
    workflow: &Workflow,
    db: &Db,
    record: &IncidentRecord,
    ids: &[String],
    texts: &mut Texts,
) -> Result<Vec<Cited>> {
    let mut cited = Vec::new();
    for id in ids {
        cited.push(evidence::cite(workflow, db, record, id, texts).await?);
    }
    Ok(cited)
}

/// The party that the claim declares or, failing that, mentions: one that the catalogue marks as a third
/// party, or that another claim has named.
fn party(
    workflow: &Workflow,
    catalog: &Catalog,
    record: &IncidentRecord,
    history: &History,
    asked: &Hypothesis,
    texts: &mut Texts,
) -> Option<Sealed> {
    let words = |text: &str| {
        let spaced = text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), " ");
        format!(" {} ", text::one_line(&spaced))
    };
    let named: Vec<_> = record.incident.board.claims.iter().filter_map(|claim| claim.third_party).collect();
    let vendors = catalog.services.iter().filter(|(_, service)| service.third_party).map(|(name, _)| name.as_str());

    let declared = asked.third_party.as_deref().filter(|name| !name.trim().is_empty());
    let mentioned = || {
        vendors
            .chain(named.iter().map(|party| history.texts.open(party)))
            .find(|name| words(&asked.statement).contains(&words(name)))
    };
    let name = declared.or_else(mentioned)?;
    let known = named.iter().find(|party| words(history.texts.open(party)) == words(name));
    Some(known.copied().unwrap_or_else(|| texts.seal(workflow.redact(name).one_line().clip(MAX_PHRASE))))
}

/// A claim with its text. There is no way to get the statement without its confidence and its test.
pub struct Stated {
    pub claim: Claim,
    pub statement: String,
    pub falsifying_test: String,
    pub evidence: Vec<(Source, String)>,
    pub against: Vec<(Source, String)>,
    pub deciding: Vec<String>,
    pub third_party: Option<String>,
    pub is_guarded: bool,
    pub is_cause: bool,
    pub is_dismissed: bool,
    /// Why it was ruled out.
    pub dismissed_because: Option<String>,
    pub obstacle: Option<Overreach>,
}

impl Stated {
    /// What would lift the attribution guard.
    pub const NEEDED: [&str; 2] = [
        "Direct evidence about the party, if none is cited yet: telemetry of calls to it, or a signed note of what it said.",
        "A confirmed observation that cites that evidence and names the same third party.",
    ];

    pub fn could_be_cause(&self) -> bool {
        self.claim.claim_type == ClaimType::Causal && !self.is_cause && !self.is_dismissed
    }
}

impl History {
    /// The board as the first `events` events left it: the cause first, and dismissed claims last.
    pub fn board_after(&self, events: usize) -> Vec<Stated> {
        let mut board = Board::default();
        self.steps.iter().take(events).for_each(|(_, command)| board.follow(command));
        let open = |sealed: &Sealed| self.texts.open(sealed).to_owned();
        let side = |cited: &[Cited]| cited.iter().map(|cited| (cited.source, open(&cited.content))).collect();
        let state = |claim: &Claim| Stated {
            statement: open(&claim.statement),
            falsifying_test: open(&claim.falsifying_test),
            evidence: side(&claim.evidence),
            against: side(&claim.against),
            deciding: claim.deciding.iter().map(open).collect(),
            third_party: claim.third_party.as_ref().map(open),
            is_guarded: claim.claim_type == ClaimType::Causal && board.guards(claim),
            is_cause: board.cause == Some(claim.id),
            is_dismissed: board.dismissed.contains(&claim.id),
            dismissed_because: self.steps.iter().take(events).find_map(|(_, command)| match command {
                Command::Dismiss { claim: id, reason, .. } if *id == claim.id => Some(open(reason)),
                _ => None,
            }),
            obstacle: board.obstacle(claim),
            claim: claim.clone(),
        };
        let mut stated: Vec<_> = board.claims.iter().map(state).collect();
        stated.sort_by_key(|claim| (!claim.is_cause, claim.is_dismissed));
        stated
    }

    pub fn board(&self) -> Vec<Stated> {
        self.board_after(self.steps.len())
    }

    /// What operators have released for updates, each under the number of its event.
    pub fn facts(&self) -> Vec<(u32, &str)> {
        let released = self.steps.iter().filter_map(|(event, command)| match command {
            Command::ReleaseFact { fact } => Some((event.seq, self.texts.open(fact))),
            _ => None,
        });
        released.collect()
    }
}
