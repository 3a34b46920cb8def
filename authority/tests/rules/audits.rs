//! Folders of receipts, honest and not. Both verifiers must give each the same findings.

use authority::{
    log::Note,
    receipt::{Auditor, Bundle, Code, Code::*, Means, Outcome, Requirement, Trust},
    *,
};
use serde::{Deserialize, Serialize};

use crate::{
    grants,
    history::*,
    logs::{Log, SEEN, TENANT, witnessed},
    plans,
    rosters::{By, Chain, added},
    vectors::Vectors,
};

const BOTH: &[(u8, u64)] = &[(1, 10), (2, 20)];

/// A folder is written as a ZIP of its files, among which `kept` and `own` are the auditor's.
#[derive(Serialize, Deserialize)]
pub struct Case {
    name: String,
    folder: String,
    trust: String,
    require_witnessed: bool,
    codes: Vec<Code>,
    /// When a quorum had seen no later receipt.
    witnessed_at: Option<Timestamp>,
}

#[derive(Clone)]
struct Folder(Bundle);

impl Folder {
    /// These receipts, each witnessed as it was issued, and a closing checkpoint at the last of them.
    fn of(log: &Log, numbers: &[usize]) -> Self {
        let folder = numbers.iter().fold(Self(Bundle::default()), |folder, &number| {
            folder.with(&format!("{number}.zip"), log.proven(number, &[log.proof(number, number, BOTH)]).to_zip())
        });
        folder.closed_by(&log.checkpoint(numbers[numbers.len() - 1], &[(1, 10), (2, 20), (1, 500), (2, 400)]))
    }

    fn with(mut self, name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.0.files.insert(name.into(), bytes.into());
        self
    }

    fn closed_by(self, note: &Note) -> Self {
        self.with("checkpoint", note.to_string())
    }

    fn without(mut self, name: &str) -> Self {
        self.0.files.remove(name).unwrap();
        self
    }

    fn audit(&self, trust: &Trust, must_be_witnessed: bool) -> receipt::Audit {
        let (files, mut auditor) = (&self.0.files, Auditor::new(trust, Requirement::Console, must_be_witnessed));
        files.get("kept").into_iter().for_each(|zip| auditor.add_kept("kept", Bundle::from_zip(zip)));
        for (name, zip) in files.iter().filter(|(name, _)| name.ends_with(".zip")) {
            auditor.add(name, Bundle::from_zip(zip));
        }
        let text = |name| files.get(name).map(|bytes| str::from_utf8(bytes).unwrap());
        auditor.finish(text("checkpoint"), text("own"))
    }
}

/// Each has a name, the folder, whether it must be witnessed, and its findings.
fn cases() -> Vec<(&'static str, Folder, bool, Vec<Code>)> {
    let chain = Chain::founded();
    let part = |log: Log, chain: &Chain, from, to| {
        let (bundle, manifest) = chain.unsigned(from..to, &chain.start(from));
        log.add(bundle, &manifest)
    };
    let sent = History::opened().with_passkeys().run_a_fix();
    let begun = part(Log::default(), &chain, 0, 3).with(&sent).closed(1);
    let ended = sent.clone().then(&[Kind::Observe, Kind::Assess, Kind::Certify]);
    let log = part(begun.clone(), &chain, 3, 8).with(&ended).closed(2);
    let whole = Folder::of(&log, &[1, 2, 3, 4, 5, 6]);

    let fork = begun.clone().closed(7).closed(8).closed(9);
    let reordered = part(Log::default(), &chain, 0, 3).closed(1).with(&sent);
    let retold = begun.clone().with(&History::opened().with_passkeys().then(&[Kind::Close]));
    let smuggled =
        Chain::founded().then(By::Console, added(8, Role::Administrator)).then(By::Console, added(9, Role::Auditor));
    let skipping = part(part(begun.clone(), &chain, 3, 8), &smuggled, 9, 10);
    let granted = |id: u8| {
        let incident = Incident::unopened(TENANT.into(), [id; 10].into());
        grants::story(History { incident, ..History::unopened() }.then(&[Kind::Open]).with_passkeys())
    };
    let elsewhere = History { incident: Incident::unopened([1; 10].into(), [1; 10].into()), ..History::unopened() };
    let unproven = |log: &Log, number: usize| log.bundles[number - 1].to_zip();
    vec![
        ("whole", whole.clone(), true, vec![]),
        ("later-period", Folder::of(&log, &[4, 5, 6]).with("kept", unproven(&log, 3)), true, vec![]),
        ("agrees-with-the-witness", whole.clone().with("own", log.checkpoint(4, BOTH).to_string()), true, vec![]),
        ("of-the-first-release", Folder(Bundle::default()).with("1.zip", unproven(&log, 1)), false, vec![]),
        ("dropped-from-the-middle", whole.clone().without("3.zip"), false, vec![ReceiptMissing]),
        ("dropped-from-the-end", whole.clone().without("6.zip"), false, vec![ReceiptMissing]),
        ("dropped-with-its-checkpoint", whole.clone().without("6.zip").without("checkpoint"), true, vec![NotWitnessed]),
        (
            "dropped-and-checkpointed-afresh",
            Folder::of(&log, &[1, 2, 3, 4, 5]).closed_by(&log.checkpoint(5, &[])),
            true,
            vec![NotWitnessed],
        ),
        (
            "dropped-behind-the-witnesses-back",
            Folder::of(&log, &[1, 2, 3, 4, 5]).with("own", log.checkpoint(6, BOTH).to_string()),
            false,
            vec![ReceiptMissing],
        ),
        (
            "proof-reaches-further",
            Folder(Bundle::default()).with("1.zip", log.proven(1, &[log.proof(1, 2, &[])]).to_zip()),
            false,
            vec![ReceiptMissing],
        ),
        ("rolled-back", Folder::of(&log, &[1, 2]).with("kept", unproven(&log, 3)), false, vec![ReceiptMissing]),
        (
            "rewritten-since-the-kept-one",
            Folder::of(&fork, &[5, 6]).with("kept", unproven(&log, 4)),
            false,
            vec![ReceiptRewritten],
        ),
        ("two-with-one-number", whole.clone().with("7.zip", unproven(&fork, 6)), false, vec![ReceiptRewritten]),
        (
            "reordered",
            Folder::of(&reordered, &[1, 2, 3]).with("own", log.checkpoint(3, BOTH).to_string()),
            false,
            vec![LogForked],
        ),
        (
            "another-auditors-history",
            Folder::of(&fork, &[5, 6]).with("own", log.checkpoint(4, BOTH).to_string()),
            false,
            vec![LogForked],
        ),
        ("closed-by-another-history", whole.clone().closed_by(&fork.checkpoint(6, BOTH)), false, vec![LogForked]),
        (
            "own-checkpoint-out-of-reach",
            Folder::of(&log, &[5, 6]).with("own", log.checkpoint(2, BOTH).to_string()),
            false,
            vec![ReceiptMissing],
        ),
        ("checkpoint-garbled", whole.clone().with("checkpoint", "6\n"), false, vec![BadProof]),
        ("incident-retold", Folder::of(&retold, &[1, 2, 3, 4]), true, vec![ReceiptRewritten]),
        ("administrator-smuggled-in", Folder::of(&skipping, &[1, 2, 3, 4, 5]), true, vec![ReceiptRewritten]),
        ("founding-left-out", Folder::of(&part(Log::default(), &chain, 3, 8), &[1]), true, vec![ReceiptRewritten]),
        (
            "grant-spent-twice",
            Folder::of(&Log::default().with(&granted(1)).with(&granted(2)), &[1, 2]),
            true,
            vec![GrantOverdrawn],
        ),
        (
            "tenants-mixed",
            whole.with("7.zip", elsewhere.then(&[Kind::Open, Kind::SelfResolve]).redacted().to_zip()),
            false,
            vec![OtherTenant],
        ),
    ]
}

pub fn vectors(vectors: &mut Vectors) -> Vec<Case> {
    let case = |(name, folder, require_witnessed, codes): (&str, Folder, bool, Vec<Code>)| {
        vectors.bundle(&format!("audit-{name}"), &folder.0);
        let witnessed_at = folder.audit(&witnessed(), require_witnessed).complete.and_then(|it| it.witnessed_at);
        let (folder, trust) = (format!("audit-{name}.zip"), "trust-witnessed.json".into());
        Case { name: name.into(), folder, trust, require_witnessed, codes, witnessed_at }
    };
    cases().into_iter().map(case).collect()
}

#[test]
fn a_server_that_drops_rewrites_or_reorders_or_tells_two_histories_is_caught() {
    for (name, folder, must_be_witnessed, codes) in cases() {
        let findings = folder.audit(&witnessed(), must_be_witnessed).findings;
        assert_eq!(Vec::from_iter(findings.iter().map(|finding| finding.code)), codes, "{name}: {findings:?}");
    }
}

#[test]
fn a_whole_folder_says_until_when_it_is_complete_and_lists_each_action_once() {
    let audit = cases().remove(0).1.audit(&witnessed(), true);
    assert_eq!(audit.complete.unwrap().witnessed_at, Some(Timestamp::from_seconds(SEEN as i64 + 400)));
    assert_eq!(audit.succeeded, [(2, 5)]);
    let [action] = &audit.actions[..] else { panic!("{:?}", audit.actions) };
    assert_eq!(
        (action.receipt, action.item.outcome, action.item.verdict),
        (5, Outcome::Done, Some(Verdict::Recovered))
    );
}

#[test]
fn every_kind_of_action_is_listed_with_who_stood_behind_it() {
    let listed = |history: &History| {
        let texts = history.texts.iter().map(|text| (text.commitment(), text.value.clone())).collect();
        receipt::actions(history.steps.iter().map(|(event, command)| (event, command)), &texts)
    };
    let history = History::opened().with_passkeys().then(&[Kind::Propose, Kind::Approve]);
    let history = history.send(incident::command::Dispatched::Unknown).then(&[Kind::Attest]);
    let history = history.observe(Verdict::NotRecovered).then(&[Kind::TimeOut]).propose_manual();
    let history = history.then(&[Kind::Approve, Kind::Attest, Kind::Abandon, Kind::AttestFix, Kind::Observe]);
    let actions = listed(&history);
    assert_eq!(
        Vec::from_iter(actions.iter().map(|it| (it.means, it.outcome, it.verdict, it.approvals.len()))),
        [
            (Means::Request, Outcome::Attested, Some(Verdict::NotRecovered), 1),
            (Means::Manual, Outcome::Attested, None, 1),
            (Means::Unapproved, Outcome::Attested, Some(Verdict::Recovered), 0),
        ]
    );
    let (first, approval) = (&actions[0], &actions[0].approvals[0]);
    assert_eq!(
        [first.what.as_str(), first.proposed_by.as_ref().unwrap(), &approval.by, &approval.with],
        ["reduce_concurrency (limit 16)", "An agent hosted by Test person 1", "Test person 2 (operator)", "a passkey"]
    );
    assert!(listed(&plans::undone()).last().unwrap().is_undo);
    assert!(listed(&plans::granted())[1].approvals[0].with.starts_with("grant grt_"));
}
