//! Folders of receipts, honest and not. Both verifiers must give each the same findings.

use authority::{
    log::Note,
    receipt::{Auditor, Bundle, Code, Code::*, Completeness, Outcome, RemarkKind, Requirement, Trust},
    *,
};
use serde::{Deserialize, Serialize};

use crate::{
    grants,
    history::*,
    logs::{Log, SEEN, TENANT, witnessed},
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

    fn findings(&self) -> Vec<String> {
        self.audit(&witnessed(), false).findings.iter().map(ToString::to_string).collect()
    }

    /// These receipts, with no proofs and no checkpoint.
    fn bare(log: &Log, numbers: &[usize]) -> Self {
        let add =
            |folder: Self, number: &usize| folder.with(&format!("{number}.zip"), log.bundles[number - 1].to_zip());
        numbers.iter().fold(Self(Bundle::default()), add)
    }
}

fn part(log: Log, chain: &Chain, from: usize, to: usize) -> Log {
    let (bundle, manifest) = chain.unsigned(from..to, &chain.start(from));
    log.add(bundle, &manifest)
}

fn closed(incidents: u8) -> Log {
    (1..=incidents).fold(Log::default(), Log::closed)
}

/// Each has a name, the folder, whether it must be witnessed, and its findings.
fn cases() -> Vec<(&'static str, Folder, bool, Vec<Code>)> {
    let chain = Chain::founded();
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
fn an_audit_counts_each_receipt_once_and_names_those_that_are_missing() {
    let log = closed(6);
    let folder = Folder::bare(&log, &[2, 3, 6]).with("kept", log.bundles[1].to_zip());
    let audit = folder.audit(&witnessed(), false);
    assert_eq!((audit.verified, audit.numbers), (3, Some((2, 6))));
    assert_eq!(folder.findings(), ["E_RECEIPT_MISSING: Receipts 4 to 5 are missing."]);
    assert_eq!(Folder::bare(&log, &[2, 4]).findings(), ["E_RECEIPT_MISSING: Receipt 3 is missing."]);
    assert_eq!(
        Folder::bare(&log, &[3]).closed_by(&log.checkpoint(6, &[])).findings(),
        ["E_RECEIPT_MISSING: Receipts 4 to 6 are missing. The log has 6."]
    );
    let empty = Folder::bare(&log, &[]).audit(&witnessed(), false);
    assert_eq!((empty.verified, empty.numbers, empty.complete), (0, None, None));
}

#[test]
fn a_successor_names_the_receipt_before_it_unless_one_between_them_is_missing() {
    let first = History::opened().with_passkeys();
    let second = first.clone().then(&[Kind::Note]);
    let third = second.clone().then(&[Kind::Note]);
    for others in 0..3 {
        let (begun, number) = (closed(others).with(&first), usize::from(others) + 1);
        let codes = |log: Log| {
            let numbers = Vec::from_iter((1..=number).chain([log.bundles.len()]));
            Vec::from_iter(Folder::bare(&log, &numbers).audit(&witnessed(), false).findings.iter().map(|it| it.code))
        };
        let (next, later) = (begun.clone().with(&second), begun.with(&second).with(&third));
        let naming = |log: &Log, named| log.clone().amended(|manifest| manifest.supersedes = named);
        assert_eq!(codes(naming(&next, Some(Digest([9; 32])))), [ReceiptRewritten]);
        assert_eq!(codes(naming(&next, None)), [ReceiptRewritten]);
        assert_eq!(codes(naming(&later, None)), [ReceiptMissing, ReceiptRewritten]);
        assert_eq!(codes(next), []);
        assert_eq!(codes(later), [ReceiptMissing]);
    }
}

#[test]
fn a_missing_receipt_of_the_tenant_is_not_also_a_break_in_its_ledger() {
    let chain = Chain::founded();
    let log = [(0, 1), (1, 2), (2, 3)].into_iter().fold(Log::default(), |log, (from, to)| part(log, &chain, from, to));
    assert_eq!(Folder::bare(&log, &[1, 3]).findings(), ["E_RECEIPT_MISSING: Receipt 2 is missing."]);
    assert_eq!(Folder::bare(&log, &[2, 3]).findings(), [""; 0]);
}

#[test]
fn a_use_of_a_grant_that_a_successor_repeats_is_spent_once() {
    let used = History::opened().with_passkeys().then(&[Kind::Propose, Kind::UseGrant]);
    let log = Log::default().with(&used).with(&used.then(&[Kind::StartDispatch]));
    assert_eq!(Folder::bare(&log, &[1, 2]).findings(), [""; 0]);
}

#[test]
fn a_folder_is_complete_if_its_receipts_make_a_checkpoint_at_the_last_of_them() {
    let log = closed(3);
    let complete = |folder: Folder| folder.audit(&witnessed(), false).complete;
    let unwitnessed = |numbers: &[usize], size| Folder::bare(&log, numbers).closed_by(&log.checkpoint(size, &[]));
    assert_eq!(complete(unwitnessed(&[1, 2, 3], 3)), Some(Completeness { size: 3, witnessed_at: None }));
    assert_eq!(complete(unwitnessed(&[1, 2, 3], 2)), None);
    assert_eq!(complete(unwitnessed(&[1, 3], 3)), None);
    assert_eq!(complete(unwitnessed(&[2, 3], 3)), None);

    for (size, seconds, until) in [(3, 300, 400), (3, 600, 600), (2, 600, 400)] {
        let own = log.checkpoint(size, &[(1, seconds), (2, seconds)]).to_string();
        let witnessed_at = Some(Timestamp::from_seconds(SEEN as i64 + until));
        assert_eq!(complete(Folder::of(&log, &[3]).with("own", own)), Some(Completeness { size: 3, witnessed_at }));
    }
}

#[test]
fn a_remark_that_a_successor_repeats_is_listed_once() {
    let corrected = History::opened().with_passkeys().then(&[Kind::CorrectClock]);
    let log = Log::default().with(&corrected).with(&corrected.clone().then(&[Kind::Note]));
    let remarks = Folder::bare(&log, &[1, 2]).audit(&witnessed(), false).remarks;
    assert_eq!(
        Vec::from_iter(remarks.iter().map(|it| (it.receipt, it.incident, it.item.kind))),
        [(2, Some(corrected.incident.id), RemarkKind::ClockCorrected)]
    );
}
