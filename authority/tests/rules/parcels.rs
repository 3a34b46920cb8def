//! What a runner or a target accepts as an approved step, believing only its own trust file and clock.

use std::time::Duration;

use authority::{
    Kind::*,
    incident::{
        parcel::{Approval, Parcel, Unapproved},
        proposal::{Param, Proposal, Step},
    },
    receipt::{PinnedPasskey, Trust},
    tenant::grant::{Grant, Use},
    *,
};

use crate::history::*;

const COLLEAGUE: u8 = 4;
const STRANGER: u8 = 5;

type Alteration = fn(&mut Parcel);

/// Steps to 8, 9 and 10, at positions 0 to 2. Their undos, to 16 and 14, are at positions 3 and 4.
fn planned(approvers: u32) -> History {
    History::opened().with_passkeys().propose(|new, history| {
        new.first = Step { undo: Some(history.step_to(14).into()), ..history.step_to(8) };
        new.then = vec![history.step_to(9), Step { undo: Some(history.step_to(16).into()), ..history.step_to(10) }];
        new.recovery.within_seconds = 600;
        new.approvers = approvers;
    })
}

fn signed(mut history: History, kind: Kind, people: &[u8]) -> History {
    for &number in people {
        let command = history.command(kind);
        let request = history.request(Role::Operator, number, command);
        history.submit(request).unwrap();
    }
    history
}

fn approved() -> History {
    planned(1).then(&[ApproveUndo, Approve])
}

/// The plan takes uses 2 to 4 of a grant.
fn granted(mut proposed: History, change: impl FnOnce(&mut Grant)) -> History {
    let used = proposed.grant_use(|grant| {
        grant.uses = 5;
        change(grant);
    });
    proposed.play(Command::UseGrant(Use { number: 4, ..used }.into()))
}

fn parcel(history: &History, position: u32) -> Parcel {
    let listed = |kinds: &[Kind]| {
        let steps = history.steps.iter().filter(|(_, command)| kinds.contains(&command.kind()));
        steps.cloned().map(|(event, object)| Approval { event, object }).collect()
    };
    Parcel {
        proposal: history.steps[1].1.clone(),
        position,
        disclosures: history.texts.clone(),
        approvals: listed(&[Approve, UseGrant]),
        undo_approvals: listed(&[ApproveUndo]),
    }
}

fn proposal_of(parcel: &mut Parcel) -> &mut Proposal {
    let Command::Propose(proposal) = &mut parcel.proposal else { unreachable!() };
    proposal
}

fn use_of(parcel: &mut Parcel) -> &mut Use {
    let Command::UseGrant(used) = &mut parcel.approvals[0].object else { unreachable!() };
    used
}

fn pin(owner: u8, key: u8) -> PinnedPasskey {
    PinnedPasskey { person: person(owner), key: Passkey::of(key).public(), paired: false }
}

fn pinned() -> Trust {
    Trust { passkeys: vec![pin(OPERATOR, OPERATOR), pin(COLLEAGUE, COLLEAGUE)], ..Trust::default() }
}

fn answer_under(trust: &Trust, parcel: &Parcel, now: Timestamp) -> String {
    parcel.check(trust, now).map_or_else(|why| format!("{why:?}"), |_| "OK".into())
}

fn answer(history: &History, position: u32, alter: Alteration) -> String {
    let mut parcel = parcel(history, position);
    alter(&mut parcel);
    answer_under(&pinned(), &parcel, history.now)
}

#[test]
fn a_parcel_gives_the_step_or_undo_at_its_position_and_who_approved_it() {
    let history = approved();
    for (position, limit) in [(0, 8), (1, 9), (2, 10), (3, 16), (4, 14)] {
        let parcel = parcel(&history, position);
        let approved = parcel.check(&pinned(), history.now).unwrap();
        assert_eq!(approved.params, [("limit".into(), Param::Integer(limit))].into());
        assert_eq!(approved.step.fix.params, approved.params);
        assert_eq!(approved.approvers, [person(OPERATOR)].into());
        assert_eq!((approved.digest, approved.spends), (history.attempt(), None));
    }
    assert_eq!(answer(&history, 5, |_| {}), "NoSuchStep");
    assert_eq!(answer(&history, 0, |parcel| parcel.proposal = Command::Claim), "NoSuchStep");
}

#[test]
fn an_approval_counts_only_for_its_own_tenant_incident_act_and_proposal() {
    let alterations: [Alteration; 6] = [
        |parcel| parcel.approvals[0].event.tenant = [0; 10].into(),
        |parcel| parcel.approvals[0].event.chain = "another".into(),
        |parcel| parcel.approvals[0].event.kind = "proposal_rejected".into(),
        |parcel| parcel.approvals[0].event.object = Digest([0; 32]),
        |parcel| proposal_of(parcel).then.swap(0, 1),
        |parcel| parcel.approvals.extend(parcel.undo_approvals.clone()),
    ];
    let history = approved();
    assert_eq!(alterations.map(|alter| answer(&history, 0, alter)), ["OtherProposal"; 6]);
}

#[test]
fn an_approval_cannot_be_moved_to_another_proposal_or_key() {
    let history = approved();
    let moved = answer(&history, 0, |parcel| {
        proposal_of(parcel).then.swap(0, 1);
        parcel.approvals[0].event.object = Command::Approve { attempt: parcel.proposal.digest() }.digest();
    });
    assert_eq!(moved, "BadSignature(OtherAct)");
    let rekeyed = answer(&history, 0, |parcel| {
        parcel.approvals[0].event.signature.as_mut().unwrap().key = Passkey::of(COLLEAGUE).public();
    });
    assert_eq!(rekeyed, "BadSignature(Forged)");
}

#[test]
fn a_click_approves_nothing_for_a_runner() {
    let unsigned = History { passkeys: false, ..planned(1) };
    for clicked in [unsigned.clone().then(&[Approve]), granted(unsigned, |_| {})] {
        assert_eq!(answer(&clicked, 0, |_| {}), "NoPasskey");
    }
}

#[test]
fn the_signers_passkey_must_be_pinned_as_their_own() {
    for history in [approved(), granted(planned(1), |_| {})] {
        let under = |passkeys| answer_under(&Trust { passkeys, ..Trust::default() }, &parcel(&history, 0), history.now);
        assert_eq!(under(vec![pin(OPERATOR, OPERATOR)]), "OK");
        let others = [vec![], vec![pin(OPERATOR, COLLEAGUE)], vec![pin(COLLEAGUE, OPERATOR)]];
        assert_eq!(others.map(under), ["NotPinned(per_02020202020202020202)"; 3]);
    }
    let with_a_stranger = signed(planned(2), Approve, &[OPERATOR, STRANGER]);
    assert_eq!(answer(&with_a_stranger, 0, |_| {}), "NotPinned(per_05050505050505050505)");
}

#[test]
fn a_trust_file_that_lists_origins_accepts_signatures_from_those_alone() {
    const OTHER: &str = "https://staging.example.com";
    for history in [approved(), granted(planned(1), |_| {})] {
        let answers = [vec![], vec![OTHER.into(), ORIGIN.into()], vec![OTHER.into()]]
            .map(|origins| answer_under(&Trust { origins, ..pinned() }, &parcel(&history, 0), history.now));
        assert_eq!(answers, ["OK", "OK", "OtherOrigin"]);
    }
}

#[test]
fn a_step_takes_as_many_different_people_as_its_proposal_asks_for_and_at_least_one() {
    let history = signed(planned(2), Approve, &[OPERATOR, COLLEAGUE]);
    let approvers = parcel(&history, 0).check(&pinned(), history.now).unwrap().approvers;
    assert_eq!(approvers, [person(OPERATOR), person(COLLEAGUE)].into());

    let by_one: [Alteration; 2] =
        [|parcel| parcel.approvals.truncate(1), |parcel| parcel.approvals[1] = parcel.approvals[0].clone()];
    assert_eq!(by_one.map(|alter| answer(&history, 0, alter)), ["TooFewApprovers { wanted: 2, signed: 1 }"; 2]);
    let by_nobody = answer(&history, 0, |parcel| {
        proposal_of(parcel).approvers = 0;
        parcel.approvals.clear();
    });
    assert_eq!(by_nobody, "TooFewApprovers { wanted: 1, signed: 0 }");
}

#[test]
fn an_undo_needs_a_signature_of_its_own_from_every_approver() {
    let cases: [(&[u8], &[u8], &str); 5] = [
        (&[OPERATOR], &[], "UndoNotSigned"),
        (&[OPERATOR], &[COLLEAGUE], "UndoNotSigned"),
        (&[OPERATOR], &[OPERATOR, COLLEAGUE], "OK"),
        (&[OPERATOR, COLLEAGUE], &[OPERATOR], "UndoNotSigned"),
        (&[OPERATOR, COLLEAGUE], &[OPERATOR, COLLEAGUE], "OK"),
    ];
    for (of_the_fix, of_the_undo, expected) in cases {
        let history = signed(signed(planned(of_the_fix.len() as u32), ApproveUndo, of_the_undo), Approve, of_the_fix);
        assert_eq!([2, 3].map(|position| answer(&history, position, |_| {})), ["OK", expected], "{of_the_undo:?}");
    }
    assert_eq!(answer(&approved(), 3, |parcel| parcel.undo_approvals = parcel.approvals.clone()), "OtherProposal");
}

#[test]
fn an_approval_is_fresh_for_five_minutes_past_expiry_and_longer_for_each_later_step_or_undo() {
    let history = approved();
    let expires_at = history.incident.attempt.as_ref().unwrap().proposal().unwrap().expires_at;
    // The verdict can take 690 seconds: 30 to settle, 600 for a slow fix, and a window of 60.
    for (position, seconds) in [(0, 300), (1, 7_500), (2, 14_700), (3, 22_590), (4, 29_790)] {
        let parcel = parcel(&history, position);
        let last = expires_at.plus_seconds(seconds);
        assert_eq!(answer_under(&pinned(), &parcel, last), "OK", "{position}");
        let late = parcel.check(&pinned(), last + Duration::from_millis(1));
        assert!(matches!(late, Err(Unapproved::Stale(until)) if until == last), "{position}: {late:?}");
    }
}

#[test]
fn a_sealed_parameter_is_opened_only_by_the_text_that_was_signed() {
    let proposed = History::opened().with_passkeys().propose(|new, history| {
        new.first.fix.params.insert("path".into(), Param::Text(history.seal("/var/tmp").to_string()));
        new.first.fix.params.insert("mode".into(), Param::Text("gently".into()));
    });
    let history = proposed.then(&[Approve]);
    let opened = [
        ("limit".into(), Param::Integer(16)),
        ("mode".into(), Param::Text("gently".into())),
        ("path".into(), Param::Text("/var/tmp".into())),
    ];
    assert_eq!(parcel(&history, 0).check(&pinned(), history.now).unwrap().params, opened.into());

    let alterations: [Alteration; 2] = [
        |parcel| parcel.disclosures.clear(),
        |parcel| parcel.disclosures.iter_mut().for_each(|text| text.value = "/var".into()),
    ];
    assert_eq!(alterations.map(|alter| answer(&history, 0, alter)), [r#"Undisclosed("path")"#; 2]);
}

#[test]
fn under_a_grant_each_step_spends_a_use_of_its_own_and_no_undo_runs() {
    let history = granted(planned(1).then(&[ApproveUndo]), |_| {});
    for (position, number) in [(0, 2), (1, 3), (2, 4)] {
        let parcel = parcel(&history, position);
        let approved = parcel.check(&pinned(), history.now).unwrap();
        assert_eq!(approved.spends.map(|(grant, number)| (grant.id, number)), Some(([0x9a; 10].into(), number)));
        assert_eq!(approved.approvers, [person(OPERATOR)].into());
    }
    assert_eq!(answer(&history, 3, |_| {}), "UndoUnderGrant");
}

#[test]
fn a_grant_in_a_parcel_must_be_as_it_was_signed_and_cover_that_proposal() {
    let cases: [(Alteration, &str); 5] = [
        (|parcel| use_of(parcel).attempt = Digest([0; 32]), "OtherProposal"),
        (|parcel| use_of(parcel).object.grant.uses = 99, r#"Grant(Mismatch("grant"))"#),
        (|parcel| use_of(parcel).number = 2, r#"Grant(OutsideGrant("so many uses"))"#),
        (|parcel| use_of(parcel).number = 6, r#"Grant(OutsideGrant("so many uses"))"#),
        (
            |parcel| {
                proposal_of(parcel).first.fix.params.insert("limit".into(), Param::Integer(17));
                use_of(parcel).attempt = parcel.proposal.digest();
            },
            r#"Grant(OutsideGrant("these parameters"))"#,
        ),
    ];
    let history = granted(planned(1), |_| {});
    for (alter, expected) in cases {
        assert_eq!(answer(&history, 0, alter), expected);
    }
}

#[test]
fn a_grant_expires_by_the_receivers_clock() {
    let proposed = planned(1);
    let expires_at = proposed.now.plus_seconds(60);
    let parcel = parcel(&granted(proposed, |grant| grant.expires_at = expires_at), 0);
    let answers = [expires_at - Duration::from_millis(1), expires_at].map(|now| answer_under(&pinned(), &parcel, now));
    assert_eq!(answers, ["OK", r#"Grant(OutsideGrant("a use after its expiry"))"#]);
}
