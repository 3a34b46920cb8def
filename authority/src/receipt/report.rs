//! What a receipt that verifies has shown, and what it leaves to the server's word.

use serde::Serialize;

use super::{Action, Code, Failure, Manifest, Remark, Statements, Trust, TrustedKey, logged::Logged};
use crate::{Digest, GrantId, State, Timestamp, log::Proof};

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub manifest: Manifest,
    pub key: String,
    /// A tenant's receipt has none.
    pub state: Option<State>,
    pub redacted: bool,
    pub statements: Statements,
    pub grant_uses: Vec<GrantUse>,
    pub origins_pinned: bool,
    /// The bundle has a proof that the receipt is in the log.
    pub logged: bool,
    pub witnesses: Vec<String>,
    pub witnessed_at: Option<Timestamp>,
    pub remarks: Vec<Remark>,
    pub story: Vec<String>,
    pub proven: Vec<String>,
    pub not_proven: Vec<&'static str>,
    #[serde(skip)]
    pub(super) actions: Vec<Action>,
    #[serde(skip)]
    pub(super) proofs: Vec<Proof>,
    #[serde(skip)]
    pub(super) bounds: Option<Bounds>,
}

/// Where a tenant's chain stood before and after one receipt: the number of its last event, and the digest of its
/// [`Start`](super::Start).
pub(super) type Bounds = [(u32, Digest); 2];

/// What replaying the events of a receipt gives.
pub(super) struct Content {
    pub state: Option<State>,
    pub redacted: bool,
    pub statements: Statements,
    pub grant_uses: Vec<GrantUse>,
    pub remarks: Vec<Remark>,
    pub story: Vec<String>,
    pub actions: Vec<Action>,
    pub bounds: Option<Bounds>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct GrantUse {
    pub grant: GrantId,
    pub number: u32,
    pub seq: u32,
}

impl Report {
    pub(super) fn new(manifest: Manifest, key: &TrustedKey, logged: Logged, content: Content, trust: &Trust) -> Self {
        let Content { state, redacted, statements, grant_uses, remarks, story, actions, bounds } = content;
        let Logged { proofs, witnesses, witnessed_at } = logged;
        let mut report = Self {
            manifest,
            key: key.thumbprint(),
            state,
            redacted,
            statements,
            grant_uses,
            origins_pinned: !trust.origins.is_empty(),
            logged: !proofs.is_empty(),
            witnesses,
            witnessed_at,
            remarks,
            story,
            proven: Vec::new(),
            not_proven: Vec::new(),
            actions,
            proofs,
            bounds,
        };
        (report.proven, report.not_proven) = (report.what_is_proven(key), report.what_is_not());
        report
    }

    /// For an auditor who does not take the server's word for the time, or for there being one history.
    pub fn require_witnessed(&self) -> Result<(), Failure> {
        let lack = match (self.witnessed_at, self.logged) {
            (Some(_), _) => return Ok(()),
            (None, false) => "The bundle has no proof that the receipt is in the log.",
            (None, true) => "The receipt is in the log, but no quorum of the trust file's witnesses has cosigned that.",
        };
        Err(Code::NotWitnessed.because(lack))
    }

    fn what_is_proven(&self, key: &TrustedKey) -> Vec<String> {
        let mut proven = vec![
            "A key that you trust signed this receipt, and nothing in it has changed since.".to_owned(),
            "Every step in it follows the rules: no agent approved, and nobody acted outside their role.".to_owned(),
        ];
        match self.statements.pinned {
            0 => {}
            1 => proven.push("1 decision was signed with a passkey that you know to be that person's.".into()),
            count => proven.push(format!("{count} decisions were signed with passkeys that you know to be theirs.")),
        }
        if let Some(time) = self.witnessed_at {
            let (names, number) = (self.witnesses.join(" and "), self.manifest.number);
            proven.push(format!("It existed no later than {time}, as witnessed by {names}."));
            proven.push(format!("It is the only receipt {number} in the log that those witnesses follow."));
        }
        proven.extend(key.leaked_at.map(|time| format!("Its key leaked, but not before {time}, which is later.")));
        proven
    }

    fn what_is_not(&self) -> Vec<&'static str> {
        let Statements { passkey, pinned, session, console, paired } = self.statements;
        let (is_incident, is_witnessed) = (self.state.is_some(), self.witnessed_at.is_some());
        let continues = self.bounds.is_some_and(|[(before, _), _]| before > 0);
        let limits = [
            (
                !is_witnessed,
                "The time, and that the server has shown nobody another history: no quorum witnessed this.",
            ),
            (is_witnessed, "The time of each step: witnesses only show by when the whole receipt existed."),
            (session > 0, "That a person made the decisions that have only a click behind them."),
            (console > 0, "Who gave the decisions that came from the server's command line."),
            (passkey > pinned, "Whose passkeys signed: the trust file pins none."),
            (passkey > 0 && !self.origins_pinned, "On which site they signed: the trust file pins none."),
            (is_incident, "That the measurements were true: they are what the metrics source told the server."),
            (is_incident, "Who proposed: no passkey covers a proposal."),
            (is_incident, "That each of the team's policies was adopted as soon as it was signed."),
            (continues, "Who was in the team before its first event. An audit compares that with the receipt before."),
            (!is_incident, "That nobody reviewed a document that they had imported."),
            (true, "That two accounts are two people."),
            (passkey > 0, "That the screen showed what the passkey signed."),
            (paired > 0, "That a paired device was a separate one, or free of agents."),
            (true, "That nothing was revoked after this receipt was issued."),
        ];
        limits.into_iter().filter_map(|(applies, limit)| applies.then_some(limit)).collect()
    }
}
