//! The hypothesis board: what a claim may say, what a revision must keep, and when a cause is settled.

use authority::{
    Kind::*,
    investigation::board::{
        Cited, Claim,
        ClaimType::*,
        Confidence,
        Confidence::*,
        Overreach, Source,
        Source::{Note, *},
    },
    *,
};

use crate::history::*;

fn id(number: u8) -> ClaimId {
    [number; 10].into()
}

fn settle(number: u8, revision: u32) -> Command {
    Command::SettleCause { claim: id(number), revision }
}

fn dismiss(number: u8, revision: u32) -> Command {
    Command::Dismiss { claim: id(number), revision, reason: Sealed(Digest([0; 32])) }
}

fn refusal(history: &History, command: Command) -> Refusal {
    decide(&history.incident, &history.clone().usual(command)).unwrap_err()
}

fn answer_to_claim(change: impl FnOnce(&mut Claim, &mut History)) -> &'static str {
    let mut history = History::opened();
    let mut claim = history.claim();
    change(&mut claim, &mut history);
    history.answer(Command::Hypothesise(claim.into()))
}

fn answer_to_observation(confidence: Confidence, sources: &[Source]) -> &'static str {
    answer_to_claim(|claim, history| {
        (claim.claim_type, claim.confidence) = (Observation, confidence);
        claim.evidence = sources.iter().map(|source| history.cite(1, *source)).collect();
    })
}

fn blaming_acme() -> History {
    History::opened().hypothesise(|claim, history| claim.third_party = Some(history.seal("Acme")))
}

fn observing(history: History, party: Option<&str>, confidence: Confidence) -> History {
    history.hypothesise(|claim, history| {
        (claim.claim_type, claim.confidence) = (Observation, confidence);
        claim.third_party = party.map(|party| history.seal(party));
    })
}

#[test]
fn a_causal_claim_is_at_most_likely() {
    let answers = [Speculative, Plausible, Likely, Supported, Confirmed]
        .map(|confidence| answer_to_claim(|claim, _| claim.confidence = confidence));
    assert_eq!(answers, ["OK", "OK", "OK", "CAUSAL_CLAIM_TOO_CONFIDENT", "CAUSAL_CLAIM_TOO_CONFIDENT"]);
}

#[test]
fn supported_and_confirmed_take_direct_evidence() {
    let required = "DIRECT_EVIDENCE_REQUIRED";
    let answers =
        [Telemetry, Change, Note, Excerpt, Precedent].map(|source| answer_to_observation(Supported, &[source]));
    assert_eq!(answers, ["OK", "OK", "OK", required, required]);
    let answers = [Likely, Supported, Confirmed].map(|confidence| answer_to_observation(confidence, &[]));
    assert_eq!(answers, ["OK", required, required]);
    assert_eq!(answer_to_observation(Confirmed, &[Excerpt, Note]), "OK");
}

#[test]
fn evidence_against_a_claim_does_not_support_it() {
    let answer = answer_to_claim(|claim, _| {
        (claim.claim_type, claim.confidence) = (Observation, Supported);
        claim.against = std::mem::take(&mut claim.evidence);
    });
    assert_eq!(answer, "DIRECT_EVIDENCE_REQUIRED");
}

#[test]
fn nothing_is_confirmed_with_a_precedent_among_its_evidence() {
    assert_eq!(answer_to_observation(Confirmed, &[Precedent]), "PRECEDENT_IS_NOT_PROOF");
    assert_eq!(answer_to_observation(Confirmed, &[Telemetry, Precedent]), "PRECEDENT_IS_NOT_PROOF");
    assert_eq!(answer_to_observation(Supported, &[Telemetry, Precedent]), "OK");
}

#[test]
fn a_claim_lists_ten_pieces_of_evidence_a_side_and_five_deciding_ones() {
    let accepted = [(10, 10, 5), (11, 0, 0), (0, 11, 0), (0, 0, 6)].map(|(evidence, against, deciding)| {
        let answer = answer_to_claim(|claim, history| {
            let cited = history.cite(1, Note);
            claim.deciding = vec![cited.content; deciding];
            (claim.evidence, claim.against) = (vec![cited.clone(); evidence], vec![cited; against]);
        });
        answer == "OK"
    });
    assert_eq!(accepted, [true, false, false, false]);
}

#[test]
fn a_board_of_thirty_claims_takes_only_revisions() {
    let mut full = History::opened().then(&[Hypothesise; 30]);
    let another = full.command(Hypothesise);
    assert_eq!(refusal(&full, another), Refusal::Illegal("The board is full. Revise a claim instead."));
    assert_eq!(full.answer(full.revision(|_| {})), "OK");
}

#[test]
fn a_claim_begins_at_revision_one() {
    let mut history = History::opened();
    for revision in [0, 2] {
        let claim = Claim { revision, ..history.claim() };
        assert_eq!(refusal(&history, Command::Hypothesise(claim.into())), Refusal::Mismatch("claim"));
    }
}

#[test]
fn a_revision_follows_the_current_one_and_takes_its_place() {
    let history = History::opened().then(&[Hypothesise, Hypothesise]);
    for revision in [0, 1, 3] {
        assert_eq!(refusal(&history, history.revision(|claim| claim.revision = revision)), Refusal::StaleRevision(1));
    }
    let revision = history.revision(|claim| claim.confidence = Speculative);
    let claims = history.play(revision).incident.board.claims;
    let claims: Vec<_> = claims.iter().map(|claim| (claim.id, claim.revision, claim.confidence)).collect();
    assert_eq!(claims, [(id(1), 1, Likely), (id(2), 2, Speculative)]);
}

#[test]
fn a_revision_is_capped_like_a_new_claim() {
    let history = History::opened().then(&[Hypothesise]);
    assert_eq!(history.answer(history.revision(|claim| claim.confidence = Supported)), "CAUSAL_CLAIM_TOO_CONFIDENT");
}

#[test]
fn a_revision_keeps_the_claims_type() {
    let history = History::opened().then(&[Hypothesise]);
    assert_eq!(history.answer(history.revision(|claim| claim.claim_type = Observation)), "CAVEAT_DROPPED");
}

#[test]
fn a_revision_may_name_a_third_party_but_not_drop_or_change_one() {
    let (mut named, unnamed) = (blaming_acme(), History::opened().then(&[Hypothesise]));
    let parties = [Some(named.seal("Acme")), Some(named.seal("Globex")), None];
    let answers = |history: &History| parties.map(|party| history.answer(history.revision(|c| c.third_party = party)));
    assert_eq!(answers(&named), ["OK", "CAVEAT_DROPPED", "CAVEAT_DROPPED"]);
    assert_eq!(answers(&unnamed), ["OK", "OK", "OK"]);
}

#[test]
fn a_revision_keeps_all_evidence_against_the_claim() {
    let cited = |numbers: &[u8]| numbers.iter().map(|number| History::unopened().cite(*number, Note)).collect();
    let history = History::opened().hypothesise(|claim, _| claim.against = cited(&[2, 3]));
    let answer = |evidence: &[u8], against: &[u8]| {
        history.answer(history.revision(|claim| (claim.evidence, claim.against) = (cited(evidence), cited(against))))
    };
    assert_eq!([answer(&[], &[3, 2]), answer(&[1], &[2, 3, 4])], ["OK"; 2]);
    assert_eq!([answer(&[1], &[]), answer(&[1], &[2, 4]), answer(&[1, 3], &[2])], ["CAVEAT_DROPPED"; 3]);
}

#[test]
fn each_deciding_item_that_is_struck_off_takes_one_new_piece_of_evidence() {
    let cited = |numbers: &[u8]| numbers.iter().map(|number| History::unopened().cite(*number, Note)).collect();
    let history = History::opened().hypothesise(|claim, history| {
        claim.deciding = ["A trace", "A log", "A dump"].map(|item| history.seal(item)).into();
    });
    for (left, evidence, against, expected) in [
        (3, &[1][..], &[][..], "OK"),
        (3, &[1, 2], &[], "OK"),
        (2, &[1], &[], "CAVEAT_DROPPED"),
        (2, &[], &[1], "CAVEAT_DROPPED"),
        (2, &[1, 2], &[], "OK"),
        (2, &[1], &[2], "OK"),
        (1, &[1, 2, 2], &[2], "CAVEAT_DROPPED"),
        (1, &[2], &[3], "OK"),
        (0, &[2, 3, 4], &[], "OK"),
    ] {
        let revision = history.revision(|claim| {
            claim.deciding.truncate(left);
            (claim.evidence, claim.against) = (cited(evidence), cited(against));
        });
        assert_eq!(history.answer(revision), expected, "{left} left, {evidence:?} for, {against:?} against");
    }
    let swapped = history.revision(|claim| claim.deciding[0] = claim.statement);
    assert_eq!(history.answer(swapped), "CAVEAT_DROPPED");
}

#[test]
fn dismissing_and_settling_name_a_claim_at_its_current_revision() {
    let history = History::opened().then(&[Hypothesise]);
    for command in [dismiss, settle] {
        assert_eq!(refusal(&history, command(2, 1)), Refusal::Mismatch("claim"));
        assert_eq!(refusal(&history, command(1, 2)), Refusal::StaleRevision(1));
    }
}

#[test]
fn a_dismissed_claim_is_not_revised_settled_or_dismissed_again() {
    let history = History::opened().then(&[Hypothesise, Hypothesise, Dismiss]);
    for command in [history.revision(|_| {}), settle(2, 1), dismiss(2, 1)] {
        assert_eq!(refusal(&history, command), Refusal::Illegal("An operator has dismissed that claim."));
    }
    assert_eq!(history.incident.board.standing().map(|claim| claim.id).collect::<Vec<_>>(), [id(1)]);
}

#[test]
fn only_a_causal_claim_is_settled() {
    let history = observing(History::opened(), None, Confirmed);
    assert_eq!(refusal(&history, settle(1, 1)), Refusal::Illegal("Only a causal claim can be the cause."));
}

#[test]
fn the_cause_is_not_revised_until_another_takes_its_place() {
    let history = History::opened().then(&[Hypothesise, Hypothesise, SettleCause]);
    let settled = Refusal::Illegal("That claim is settled as the cause. Record a new one.");
    assert_eq!((history.incident.board.cause, refusal(&history, history.revision(|_| {}))), (Some(id(2)), settled));
    let history = history.play(settle(1, 1));
    assert_eq!((history.incident.board.cause, history.answer(history.revision(|_| {}))), (Some(id(1)), "OK"));
}

#[test]
fn dismissing_the_cause_and_no_other_claim_leaves_none() {
    let history = History::opened().then(&[Hypothesise, Hypothesise, SettleCause]);
    let causes = [1, 2].map(|number| history.clone().play(dismiss(number, 1)).incident.board.cause);
    assert_eq!(causes, [Some(id(2)), None]);
}

#[test]
fn deciding_evidence_on_any_standing_claim_holds_back_settling_but_not_a_proposal() {
    let history = History::opened().then(&[Hypothesise]);
    let history = history.hypothesise(|claim, history| claim.deciding.push(history.seal("A trace")));
    assert_eq!([1, 2].map(|number| history.answer(settle(number, 1))), ["DECIDING_EVIDENCE_OUTSTANDING"; 2]);
    assert_eq!(history.answer_to(Propose), "OK");
    assert_eq!(history.then(&[Dismiss]).answer(settle(1, 1)), "OK");
}

#[test]
fn a_third_party_is_blamed_only_with_a_standing_confirmed_observation_about_it() {
    let answer = |party, confidence| observing(blaming_acme(), party, confidence).answer(settle(1, 1));
    assert_eq!(answer(Some("Acme"), Confirmed), "OK");
    assert_eq!(answer(Some("Acme"), Supported), "ATTRIBUTION_GUARD");
    assert_eq!(answer(Some("Globex"), Confirmed), "ATTRIBUTION_GUARD");
    assert_eq!(answer(None, Confirmed), "ATTRIBUTION_GUARD");
    let dismissed = observing(blaming_acme(), Some("Acme"), Confirmed).then(&[Dismiss]);
    assert_eq!(dismissed.answer(settle(1, 1)), "ATTRIBUTION_GUARD");
}

#[test]
fn the_attribution_guard_is_named_before_outstanding_evidence() {
    let board =
        blaming_acme().hypothesise(|claim, history| claim.deciding.push(history.seal("A trace"))).incident.board;
    let obstacles = [1, 2].map(|number| board.obstacle(board.get(id(number)).unwrap()));
    assert_eq!(obstacles, [Some(Overreach::Unattributed), Some(Overreach::DecidingOutstanding)]);
}

#[test]
fn an_operators_claim_needs_a_statement_exactly_when_the_tool_is_not_on_offer() {
    let needs = |before| History::opened().then(before).incident.needs_statement(Hypothesise, Role::Operator);
    assert_eq!([&[][..], &[TakeTools], &[Propose], &[Close]].map(needs), [false, true, true, true]);
}

#[test]
fn an_unsigned_note_is_not_direct_evidence() {
    assert_eq!(answer_to_observation(Confirmed, &[BrowserNote]), "DIRECT_EVIDENCE_REQUIRED");
    assert_eq!(answer_to_observation(Likely, &[BrowserNote]), "OK");
}

#[test]
fn what_the_application_fetched_is_direct_evidence_and_a_reference_is_not() {
    assert_eq!(answer_to_observation(Confirmed, &[Fetched]), "OK");
    assert_eq!(answer_to_observation(Supported, &[Reference]), "DIRECT_EVIDENCE_REQUIRED");
    assert_eq!(answer_to_observation(Likely, &[Reference]), "OK");
}

#[test]
fn evidence_has_a_source_of_its_format_and_names_an_origin_exactly_if_the_application_read_it() {
    let accepted = |mut history: History, origin: Option<&str>| {
        let sources = Source::ALL.iter().copied().filter(|source| {
            let mut claim = history.claim();
            claim.against = vec![Cited { origin: origin.map(String::from), ..history.cite(2, *source) }];
            history.answer(Command::Hypothesise(claim.into())) == "OK"
        });
        Vec::from_iter(sources)
    };
    assert_eq!(accepted(History::opened(), None), [Telemetry, Change, Note, BrowserNote, Excerpt, Precedent]);
    assert_eq!(accepted(History::opened(), Some("logs")), [Fetched, Reference]);
    assert_eq!(accepted(History::of_the_first_format(), None), [Telemetry, Change, Note, Excerpt, Precedent]);
    assert_eq!(accepted(History::of_the_first_format(), Some("logs")), []);
}

#[test]
fn dismissing_makes_room_on_a_full_board_from_the_second_format() {
    let full = History::of_the_first_format().then(&[Hypothesise; 30]).then(&[Dismiss]);
    assert_eq!([full.answer_to(Hypothesise), full.upgraded().answer_to(Hypothesise)], ["ILLEGAL_TRANSITION", "OK"]);
}
