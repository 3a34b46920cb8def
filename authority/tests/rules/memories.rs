//! What may be ruled about a memory, and when.

use authority::{
    Kind::*,
    memory::{Decision, Lifecycle, Memory, Outcome, Ruling},
    *,
};

use crate::history::*;

fn assessed(verdict: Verdict) -> History {
    History::opened().then(&[AttestFix]).observe(verdict).then(&[Assess])
}

fn certify_until(history: &mut History, seconds: u32) -> Command {
    history.ruling(Decision::Certify {
        versions: None,
        expires_at: Some(history.now.plus_seconds(seconds)),
        tie: None,
        vouches: false,
    })
}

#[test]
fn each_lifecycle_leads_only_to_these() {
    let leads_to = |state: &Lifecycle| {
        let new = Memory::new([1; 10].into(), Digest([1; 32]), Outcome::Recovered, [].into());
        let memory = Memory { state: *state, ..new };
        let next = Kind::ALL.iter().filter_map(|kind| memory.after(*kind).ok());
        next.fold(format!("{state}:"), |line, next| format!("{line} {next}"))
    };
    let expected = [
        "PENDING_REVIEW: CERTIFIED QUARANTINED REJECTED",
        "CERTIFIED: QUARANTINED REVOKED SUPERSEDED EXPIRED PENDING_REVIEW",
        "QUARANTINED: CERTIFIED REJECTED",
        "REJECTED:",
        "REVOKED:",
        "SUPERSEDED:",
        "EXPIRED: CERTIFIED",
    ];
    assert_eq!(Lifecycle::ALL.iter().map(leads_to).collect::<Vec<_>>(), expected);
}

#[test]
fn a_ruling_names_the_memorys_digest_and_revision() {
    let ruling = |change: fn(&mut Ruling)| {
        let mut history = assessed(Verdict::Recovered).then(&[Certify]);
        let Command::Review(mut ruling) = history.command(Supersede) else { unreachable!() };
        change(&mut ruling);
        history.answer(Command::Review(ruling))
    };
    assert_eq!(ruling(|ruling| assert_eq!(ruling.revision, 2)), "OK");
    assert_eq!(ruling(|ruling| ruling.revision = 1), "STALE_REVISION");
    assert_eq!(ruling(|ruling| ruling.digest = Digest([0; 32])), "DIGEST_MISMATCH");
    assert_eq!(ruling(|ruling| ruling.decision = Decision::Supersede { by: ruling.memory }), "ILLEGAL_TRANSITION");
}

#[test]
fn an_inconclusive_attempt_is_never_certified() {
    assert_eq!(assessed(Verdict::Inconclusive).answer_to(Certify), "INCONCLUSIVE_OUTCOME");
}

#[test]
fn a_certified_failure_never_expires() {
    let mut failed = assessed(Verdict::NotRecovered);
    let command = certify_until(&mut failed, 60);
    assert_eq!(failed.answer(command), "ILLEGAL_TRANSITION");
    assert_eq!(failed.then(&[Certify]).answer_to(ExpireMemory), "ILLEGAL_TRANSITION");
}

#[test]
fn an_expiry_must_lie_in_the_future() {
    let mut history = assessed(Verdict::Recovered);
    let commands = [0, 1].map(|seconds| certify_until(&mut history, seconds));
    assert_eq!(commands.map(|command| history.answer(command)), ["BAD_TIMING", "OK"]);
}

#[test]
fn a_reviewer_may_expire_a_memory_early_but_the_application_may_not() {
    let mut history = assessed(Verdict::Recovered);
    let (end, command) = (history.now.plus_seconds(60), certify_until(&mut history, 60));
    let mut history = history.play(command);
    assert_eq!(history.answer_to(ExpireMemory), "OK");
    let command = history.command(ExpireMemory);
    let accepted = |at| decide(&history.incident, &by_application(command.clone(), at)).is_ok();
    assert_eq!([history.now, end].map(accepted), [false, true]);
}

#[test]
fn ruling_on_an_earlier_failure_does_not_review_the_recovery() {
    let mut history = assessed(Verdict::NotRecovered);
    let on_the_failure = history.command(Certify);
    let history = history.then(&[AttestFix, Observe, Assess]).play(on_the_failure);
    assert_eq!(history.incident.state, State::PendingReview);
}
