//! What a report says was proved, what it leaves to the server's word, and what it remarks on.

use std::ops::Range;

use authority::{
    Kind::*,
    receipt::{Code, PinnedPasskey, RemarkKind, RemarkKind::*, Report, Requirement, Trust, TrustedKey, verify},
    tenant::{Change, approval::ApprovalRule},
    *,
};

use crate::{
    approvals::{self, TWO},
    forgeries::from_the_console,
    history::*,
    logs::{Log, SEEN, witnessed},
    rosters::{By, Chain},
};

const UNCHANGED_SINCE: &str = "A key that you trust signed this receipt, and nothing in it has changed since.";
const FOLLOWS_THE_RULES: &str =
    "Every step in it follows the rules: no agent approved, and nobody acted outside their role.";

const TIME: &str = "The time, and that the server has shown nobody another history: no quorum witnessed this.";
const CONSOLE: &str = "Who gave the decisions that came from the server's command line.";
const ACCOUNTS: &str = "That two accounts are two people.";
const REVOKED: &str = "That nothing was revoked after this receipt was issued.";
const OF_ANY_INCIDENT: [&str; 6] = [
    TIME,
    "That the measurements were true: they are what the metrics source told the server.",
    "Who proposed: no passkey covers a proposal.",
    "That each of the team's policies was adopted as soon as it was signed.",
    ACCOUNTS,
    REVOKED,
];

fn report(history: &History, trust: &Trust) -> Report {
    verify(&history.full(), trust, Requirement::Click).unwrap()
}

fn tenants_report(chain: &Chain, part: Range<usize>) -> Report {
    let (bundle, manifest) = chain.unsigned(part.clone(), &chain.start(part.start));
    verify(&sign(&manifest, bundle, &test_key()), &trust(), Requirement::Console).unwrap()
}

/// The report on the second receipt of a log, of which these witnesses have cosigned a checkpoint.
fn logged_report(cosigned: &[(u8, u64)], trust: &Trust) -> Report {
    let log = Log::default().closed(1).closed(2);
    verify(&log.proven(2, &[log.proof(2, 2, cosigned)]), trust, Requirement::Passkey).unwrap()
}

fn pinning() -> Trust {
    let pin = |who| PinnedPasskey { person: person(who), key: Passkey::of(who).public(), paired: false };
    Trust { passkeys: vec![pin(OPERATOR), pin(REVIEWER)], ..trust() }
}

#[test]
fn only_pinned_passkeys_prove_who_decided() {
    let signed = History::opened().with_passkeys();
    let (closed, reviewed) = (signed.clone().then(&[Close]), signed.tell_the_story());
    for (history, trust, more) in [
        (&reviewed, trust(), None),
        (&closed, pinning(), Some("1 decision was signed with a passkey that you know to be that person's.")),
        (&reviewed, pinning(), Some("2 decisions were signed with passkeys that you know to be theirs.")),
    ] {
        let expected = Vec::from_iter([UNCHANGED_SINCE, FOLLOWS_THE_RULES].into_iter().chain(more));
        assert_eq!(report(history, &trust).proven, expected);
    }
}

#[test]
fn a_quorum_proves_by_when_a_receipt_existed_but_not_the_time_of_each_step() {
    let leaked_at = Some(Timestamp::from_seconds(SEEN as i64 + 60));
    let key = TrustedKey { revoked: true, leaked_at, ..trust().keys.remove(0) };
    let seen = logged_report(&[(1, 10), (3, 20)], &Trust { keys: vec![key], ..witnessed() });
    let expected = [
        UNCHANGED_SINCE,
        FOLLOWS_THE_RULES,
        "It existed no later than 2026-03-02T11:00:20Z, as witnessed by witness1.example.com and witness3.example.com.",
        "It is the only receipt 2 in the log that those witnesses follow.",
        "Its key leaked, but not before 2026-03-02T11:01:00Z, which is later.",
    ];
    assert_eq!(seen.proven, expected);
    assert_eq!(seen.not_proven[0], "The time of each step: witnesses only show by when the whole receipt existed.");
    assert!(!seen.not_proven.contains(&TIME));

    let by_one = logged_report(&[(1, 10)], &witnessed());
    assert_eq!(by_one.proven, [UNCHANGED_SINCE, FOLLOWS_THE_RULES]);
    assert_eq!(by_one.not_proven[0], TIME);
}

#[test]
fn an_auditor_who_requires_witnesses_is_told_whether_the_proof_or_the_quorum_is_lacking() {
    let answer = |report: Report| (report.logged, report.require_witnessed());
    let lacking = |what| Err(Code::NotWitnessed.because(what));
    assert_eq!(answer(logged_report(&[(1, 10), (2, 10)], &witnessed())), (true, Ok(())));
    assert_eq!(
        answer(logged_report(&[(1, 10)], &witnessed())),
        (true, lacking("The receipt is in the log, but no quorum of the trust file's witnesses has cosigned that."))
    );
    assert_eq!(
        answer(report(&History::opened().then(&[Close]), &witnessed())),
        (false, lacking("The bundle has no proof that the receipt is in the log."))
    );
}

#[test]
fn what_is_left_to_the_servers_word_follows_from_how_people_decided_and_what_is_pinned() {
    const CLICK: &str = "That a person made the decisions that have only a click behind them.";
    const WHOSE: &str = "Whose passkeys signed: the trust file pins none.";
    const SITE: &str = "On which site they signed: the trust file pins none.";
    const SCREEN: &str = "That the screen showed what the passkey signed.";
    const DEVICE: &str = "That a paired device was a separate one, or free of agents.";
    assert_eq!(report(&History::opened().then(&[SelfResolve]), &trust()).not_proven, OF_ANY_INCIDENT);

    let closed = |passkeys, paired| History { passkeys, paired, ..History::opened() }.then(&[Close]).full();
    let on_the_site = |trust| Trust { origins: vec![ORIGIN.into()], ..trust };
    for (bundle, trust, expected) in [
        (closed(false, false), trust(), vec![CLICK]),
        (from_the_console(), trust(), vec![CONSOLE]),
        (closed(true, false), trust(), vec![WHOSE, SITE, SCREEN]),
        (closed(true, false), pinning(), vec![SITE, SCREEN]),
        (closed(true, false), on_the_site(trust()), vec![WHOSE, SCREEN]),
        (closed(true, false), on_the_site(pinning()), vec![SCREEN]),
        (closed(true, true), trust(), vec![WHOSE, SITE, SCREEN, DEVICE]),
    ] {
        let limits = verify(&bundle, &trust, Requirement::Click).unwrap().not_proven;
        let (usual, further): (Vec<_>, Vec<_>) = limits.into_iter().partition(|it| OF_ANY_INCIDENT.contains(it));
        assert_eq!((usual, further), (OF_ANY_INCIDENT.to_vec(), expected));
    }
}

#[test]
fn a_tenants_receipt_leaves_the_earlier_team_unproved_unless_it_is_the_first() {
    const TEAM: &str = "Who was in the team before its first event. An audit compares that with the receipt before.";
    const DOCUMENT: &str = "That nobody reviewed a document that they had imported.";
    let chain = Chain::founded();
    assert_eq!(tenants_report(&chain, 0..2).not_proven, [TIME, CONSOLE, DOCUMENT, ACCOUNTS, REVOKED]);
    assert_eq!(tenants_report(&chain, 1..2).not_proven, [TIME, CONSOLE, TEAM, DOCUMENT, ACCOUNTS, REVOKED]);
}

fn remarks(report: Report) -> Vec<(RemarkKind, u32, String)> {
    report.remarks.into_iter().map(|remark| (remark.kind, remark.seq, remark.text)).collect()
}

fn remarks_on(history: &History) -> Vec<(RemarkKind, u32, String)> {
    remarks(report(history, &trust()))
}

fn kinds_of_remark(history: &History) -> Vec<(RemarkKind, u32)> {
    remarks_on(history).into_iter().map(|(kind, seq, _)| (kind, seq)).collect()
}

fn play_as(role: Role, number: u8, mut history: History, kinds: &[Kind]) -> History {
    for &kind in kinds {
        let command = history.command(kind);
        history.wait_for(kind);
        let request = history.request(role, number, command);
        history.submit(request).unwrap();
    }
    history
}

fn by_the_host(history: History, kinds: &[Kind]) -> History {
    play_as(Role::Operator, HOST, history, kinds)
}

#[test]
fn the_remark_on_one_person_says_which_parts_were_theirs() {
    let approved = by_the_host(History::opened().propose_manual(), &[Approve]);
    let attested_another = by_the_host(approved.clone().then(&[Abandon]).propose_manual().then(&[Approve]), &[Attest]);
    let granted = play_as(Role::Agent, OPERATOR, History::opened(), &[Propose]).then(&[UseGrant]);
    let hosted = "hosted the agent that made";
    for (history, made, rest) in [
        (by_the_host(History::opened(), &[Propose, Approve]), "made", " and approved it"),
        (by_the_host(approved.clone(), &[Attest]), hosted, ", approved it and attested that it was done"),
        (approved.then(&[Attest]), hosted, " and approved it"),
        (attested_another, hosted, " and approved it"),
        (granted, hosted, " and approved it"),
    ] {
        let proposal = history.steps[1].0.object.short();
        let text = format!("One person {made} proposal {proposal}{rest}. Nobody else approved it.");
        assert_eq!(remarks_on(&history), [(OnePerson, 3, text)]);
    }
}

#[test]
fn one_person_is_remarked_on_only_if_no_other_approval_of_that_proposal_stands() {
    let mut opened = History::opened();
    let adoption = opened.adoption(approvals::of(&[ApprovalRule { proposer_may_approve: true, ..TWO }]));
    let waiting = opened.play(adoption).then(&[Propose]);
    for (before, by_the_proposer, expected) in [
        (vec![], vec![Approve], vec![]),
        (vec![Approve], vec![Approve], vec![]),
        (vec![], vec![Approve, OverridePolicy], vec![(OverrideOpen, 5), (OnePerson, 5)]),
        (vec![Approve, WithdrawApproval], vec![OverridePolicy, Approve], vec![(OverrideOpen, 6), (OnePerson, 7)]),
        (vec![Approve, Reject, Propose], vec![OverridePolicy, Approve], vec![(OverrideOpen, 7), (OnePerson, 8)]),
    ] {
        let history = by_the_host(waiting.clone().then(&before), &by_the_proposer);
        assert_eq!(kinds_of_remark(&history), expected, "{before:?}, then {by_the_proposer:?}");
    }
}

#[test]
fn the_remark_on_an_override_says_whether_it_was_signed_off() {
    for (history, kind, since) in [
        (approvals::overridden(), OverrideOpen, "Nobody had signed that off when this receipt was issued."),
        (approvals::overridden_and_signed_off(), OverrideSignedOff, "A second person signed that off afterwards."),
    ] {
        let proposal = history.steps[2].0.object.short();
        let text = format!("One person overrode the team's policy for proposal {proposal}. {since}");
        assert_eq!(remarks_on(&history)[0], (kind, 4, text));
    }
}

#[test]
fn each_way_of_withdrawing_a_memory_is_remarked_on() {
    let certified = History::opened().tell_the_story();
    for (kind, how) in [
        (Revoke, "revoked"),
        (Supersede, "superseded"),
        (ExpireMemory, "expired"),
        (ReopenMemory, "sent back for review"),
        (Quarantine, "quarantined"),
    ] {
        let history = certified.clone().then(&[kind]);
        let text = format!("Memory mem_c0c0c0c0c0c0c0c0c0c0 was {how} at {}, so it is not recommended.", history.now);
        assert_eq!(remarks_on(&history), [(MemoryWithdrawn, 9, text)]);
    }
}

#[test]
fn only_a_later_ruling_on_the_same_memory_ends_the_remark_on_its_withdrawal() {
    let quarantined = History::opened().then(&[AttestFix]).observe(Verdict::NotRecovered).then(&[Assess, Quarantine]);
    for (later, expected) in [
        (vec![Certify], vec![]),
        (vec![RejectMemory], vec![]),
        (vec![Certify, Revoke], vec![(MemoryWithdrawn, 7)]),
        (vec![AttestFix, Observe, Assess, Certify], vec![(MemoryWithdrawn, 5)]),
    ] {
        assert_eq!(kinds_of_remark(&quarantined.clone().then(&later)), expected, "{later:?}");
    }
}

#[test]
fn a_tenants_receipt_remarks_on_a_wrong_clock_a_lost_history_and_a_restarted_log() {
    let restart = Change::LogRestarted { origin: "countersign/another".into(), reason: Sealed(Digest([1; 32])) };
    let chain = Chain::founded()
        .then(By::Application, Change::ClockCorrected)
        .then(By::Application, Change::HistoryLost)
        .then(By::Console, restart);
    let expected = [
        (ClockCorrected, 9, "At 2026-03-02T10:00:08Z, the server found that its clock had been ahead."),
        (
            HistoryLost,
            10,
            "At 2026-03-02T10:00:09Z, the server found that its database had been restored or failed over. \
             What happened shortly before may be missing.",
        ),
        (
            LogRestarted,
            11,
            "At 2026-03-02T10:00:10Z, the server gave up its log and began another. \
             Receipts that witnesses had seen may be missing, and their numbers reused.",
        ),
    ];
    assert_eq!(remarks(tenants_report(&chain, 0..11)), expected.map(|(kind, seq, text)| (kind, seq, text.to_owned())));
}

#[test]
fn each_failure_says_what_to_do_next() {
    use Code::*;
    let table: [(&[Code], &str); 7] = [
        (&[BadArchive, TooLarge, MissingFile, SurplusFile, BadDisclosure], "If this is an export of several receipts"),
        (&[UnsupportedFormat, UnsupportedEvent], "Get the verifier of a newer release."),
        (&[UntrustedKey, NotPinned, UnknownLog], "Your trust file may be older than the receipt."),
        (&[KeyNotValid], "Ask when and why the key was retired or revoked."),
        (&[PasskeyRequired, PairedDeviceRequired], "The history is otherwise sound."),
        (&[NotWitnessed], "Download it again from the Receipts page"),
        (&[ReceiptMissing, OtherTenant], "Ask for a new export of the whole period"),
    ];
    for code in Code::ALL {
        let expected = table.iter().find(|(codes, _)| codes.contains(code)).map_or("Do not rely on this.", |row| row.1);
        assert!(code.advice().starts_with(expected), "{code}: {}", code.advice());
    }
}
