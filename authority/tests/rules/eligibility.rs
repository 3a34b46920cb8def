//! Which memories may be recommended.

use authority::{
    memory::{
        Doubts, Lifecycle, Memory, Outcome, eligibility,
        eligibility::{Candidate, Code, Fit, Inherited, Situation, assess, in_range, recommend},
    },
    *,
};

const NOW: i64 = 1_000;

fn certified(outcome: Outcome) -> Memory {
    Memory { state: Lifecycle::Certified, ..Memory::new([1; 10].into(), Digest([1; 32]), outcome, [].into()) }
}

fn situation() -> Situation<'static> {
    Situation { tenant: [1; 10].into(), service: "checkout", version: Some("4.2.0"), now: Timestamp::from_millis(NOW) }
}

fn candidate(memory: &Memory) -> Candidate<'_> {
    static NOTHING: Inherited =
        Inherited { state: None, versions: std::collections::BTreeSet::new(), expires_at: None };
    Candidate {
        tenant: [1; 10].into(),
        memory,
        service: Some("checkout"),
        version: Some("4.0.3"),
        known_failed: false,
        inherited: &NOTHING,
        fit: Fit::default(),
    }
}

fn codes(candidate: Candidate) -> (bool, Vec<&'static str>) {
    let eligibility = assess(&candidate, &situation()).unwrap();
    (eligibility.is_eligible(), eligibility.codes.iter().map(|code| code.as_str()).collect())
}

#[test]
fn only_a_certified_recovery_on_a_compatible_version_is_eligible() {
    let good = certified(Outcome::Recovered);
    assert_eq!(codes(candidate(&good)), (true, vec![]));
    assert_eq!(codes(Candidate { version: Some("9f2c1ab"), ..candidate(&good) }), (true, vec!["VERSION_UNVERIFIED"]));
    assert_eq!(
        codes(Candidate { version: Some("3.9.1"), ..candidate(&good) }),
        (false, vec!["SERVICE_VERSION_MISMATCH"])
    );
    assert_eq!(codes(Candidate { service: Some("search"), ..candidate(&good) }), (false, vec!["SERVICE_MISMATCH"]));
    assert_eq!(codes(Candidate { known_failed: true, ..candidate(&good) }), (false, vec!["KNOWN_FAILED_OUTCOME"]));
    assert_eq!(
        codes(candidate(&Memory { versions: Some("<4.1".into()), ..good })),
        (false, vec!["SERVICE_VERSION_MISMATCH"])
    );
    assert_eq!(codes(candidate(&certified(Outcome::NotRecovered))), (false, vec!["KNOWN_FAILED_OUTCOME"]));
    assert_eq!(codes(candidate(&certified(Outcome::Inconclusive))), (false, vec!["INCONCLUSIVE_OUTCOME"]));
    assert_eq!(codes(candidate(&certified(Outcome::Unmeasured))), (false, vec!["UNMEASURED_OUTCOME"]));
}

#[test]
fn a_recovery_in_doubt_is_eligible_only_once_it_is_vouched_for_or_has_worked_again() {
    let doubts = Doubts { late: true, moved_the_fault: true, shared: true };
    let doubted = Memory { doubts, ..certified(Outcome::Recovered) };
    assert_eq!(codes(candidate(&doubted)), (false, vec!["LATE_RECOVERY", "FAULT_MAY_HAVE_MOVED", "SHARED_CREDIT"]));
    let fit = Fit { has_worked_again: true, ..Fit::default() };
    assert_eq!(codes(Candidate { fit, ..candidate(&doubted) }), (true, vec![]));
    assert_eq!(codes(candidate(&Memory { is_vouched_for: true, ..doubted })), (true, vec![]));
}

#[test]
fn shared_credit_alone_keeps_a_fix_from_being_recommended_but_not_from_being_read() {
    let shared = Memory { doubts: Doubts { shared: true, ..Doubts::default() }, ..certified(Outcome::Recovered) };
    let eligibility = assess(&candidate(&shared), &situation()).unwrap();
    assert_eq!(eligibility.codes, [Code::SharedCredit]);
    assert!(eligibility.is_in_doubt() && eligibility.is_readable());
    assert_eq!(recommend([(1.0, &eligibility)]), None);
}

#[test]
fn exactly_three_codes_are_doubts() {
    let is_doubt = |code: &Code| eligibility::Eligibility { codes: vec![Code::VersionUnverified, *code] }.is_in_doubt();
    let doubts: Vec<_> = Code::ALL.iter().copied().filter(is_doubt).collect();
    assert_eq!(doubts, [Code::Late, Code::MovedTheFault, Code::SharedCredit]);
}

#[test]
fn a_failure_stops_warning_only_once_it_is_superseded() {
    let failure = |state| codes(candidate(&Memory { state, ..certified(Outcome::NotRecovered) })).1;
    assert_eq!(failure(Lifecycle::Superseded), ["LIFECYCLE_SUPERSEDED"]);
    assert_eq!(failure(Lifecycle::Revoked), ["LIFECYCLE_REVOKED", "KNOWN_FAILED_OUTCOME"]);
}

#[test]
fn a_missing_subject_refuses_a_fix_and_another_environment_only_marks_it() {
    let good = certified(Outcome::Recovered);
    let with = |fit| codes(Candidate { fit, ..candidate(&good) });
    assert_eq!(with(Fit { lacks_subject: true, ..Fit::default() }), (false, vec!["SUBJECT_NOT_ALERTING"]));
    assert_eq!(with(Fit { is_from_elsewhere: true, ..Fit::default() }), (true, vec!["ENVIRONMENT_UNVERIFIED"]));
}

#[test]
fn every_other_lifecycle_is_refused_by_name_and_unreadable() {
    for &state in Lifecycle::ALL.iter().filter(|state| **state != Lifecycle::Certified) {
        let memory = Memory { state, ..certified(Outcome::Recovered) };
        let eligibility = assess(&candidate(&memory), &situation()).unwrap();
        assert_eq!(eligibility.codes[0].as_str(), format!("LIFECYCLE_{state}"));
        assert!(!eligibility.is_eligible() && !eligibility.is_readable());
    }
}

#[test]
fn an_expiry_holds_before_any_job_records_it() {
    let until = |end| Memory { expires_at: Some(Timestamp::from_millis(end)), ..certified(Outcome::Recovered) };
    assert_eq!(codes(candidate(&until(NOW))), (false, vec!["LIFECYCLE_EXPIRED"]));
    assert_eq!(codes(candidate(&until(NOW + 1))), (true, vec![]));
}

#[test]
fn a_reuse_inherits_the_first_state_that_is_not_certified_every_range_and_the_earliest_expiry() {
    use Lifecycle::*;
    let inherited = |state, ranges: &[&str], end: Option<i64>| Inherited {
        state,
        versions: ranges.iter().map(|range| (*range).to_owned()).collect(),
        expires_at: end.map(Timestamp::from_millis),
    };
    let (nothing, good) = (Inherited::default(), certified(Outcome::Recovered));
    assert_eq!(nothing.passed_on_by(&good), nothing);
    let ruled =
        Memory { state: Revoked, versions: Some("4.x".into()), expires_at: Some(Timestamp::from_millis(5)), ..good };
    for (own, passed_on) in [
        (nothing, inherited(Some(Revoked), &["4.x"], Some(5))),
        (inherited(Some(Quarantined), &["<4.5"], Some(4)), inherited(Some(Quarantined), &["4.x", "<4.5"], Some(4))),
        (inherited(None, &[], Some(6)), inherited(Some(Revoked), &["4.x"], Some(5))),
    ] {
        assert_eq!(own.passed_on_by(&ruled), passed_on);
    }
}

#[test]
fn an_inherited_state_or_expiry_takes_the_place_of_a_certification_and_of_nothing_else() {
    use Lifecycle::*;
    for (own, state, end, expected) in [
        (Certified, None, NOW + 1, Certified),
        (Certified, None, NOW, Expired),
        (Certified, Some(Revoked), NOW + 1, Revoked),
        (Certified, Some(Revoked), NOW, Revoked),
        (PendingReview, Some(Revoked), NOW, PendingReview),
    ] {
        let inherited = Inherited { state, expires_at: Some(Timestamp::from_millis(end)), ..Inherited::default() };
        let heir = Memory { state: own, ..certified(Outcome::Recovered) };
        assert_eq!(inherited.state_of(&heir, situation().now), expected, "{own} under {inherited:?}");
    }
}

#[test]
fn the_running_version_must_be_in_every_inherited_range_beside_the_memorys_own() {
    let good = certified(Outcome::Recovered);
    for (learned_on, ranges, expected) in [
        ("4.0.3", ["4.x", ">=4.2"], &[][..]),
        ("4.0.3", ["4.x", ">=4.3"], &["SERVICE_VERSION_MISMATCH"]),
        ("3.9.1", ["4.x", ">=4.2"], &["SERVICE_VERSION_MISMATCH"]),
        ("9f2c1ab", ["4.x", ">=4.2"], &["VERSION_UNVERIFIED"]),
        ("9f2c1ab", ["4.x", ">=4.3"], &["SERVICE_VERSION_MISMATCH"]),
    ] {
        let inherited = Inherited { versions: ranges.map(String::from).into(), ..Inherited::default() };
        let heir = Candidate { version: Some(learned_on), inherited: &inherited, ..candidate(&good) };
        assert_eq!(codes(heir).1, expected, "{learned_on} under {ranges:?}");
    }
}

#[test]
fn another_tenants_memory_does_not_exist() {
    assert_eq!(
        assess(&Candidate { tenant: [2; 10].into(), ..candidate(&certified(Outcome::Recovered)) }, &situation()),
        None
    );
}

#[test]
fn the_most_similar_eligible_candidate_is_recommended() {
    let (yes, no) =
        (eligibility::Eligibility { codes: vec![] }, eligibility::Eligibility { codes: vec![Code::KnownFailed] });
    assert_eq!(recommend([(0.9, &no), (0.5, &yes), (0.8, &yes), (0.8, &yes)]), Some(2));
    assert_eq!(recommend([(0.9, &no)]), None);
}

#[test]
fn versions_are_read_as_teams_write_them() {
    for (version, expected) in [
        ("v4.2", Some(true)),
        ("4.2.1-rc1", Some(true)),
        ("4.2.1+build.7", Some(true)),
        ("4.2.1.77", Some(true)),
        ("5.0.0", Some(false)),
        ("1842", None),
        ("main-9f2c1ab", None),
    ] {
        assert_eq!(in_range(">=4.1, <5", version), expected, "{version}");
    }
}

#[test]
fn a_certified_failure_is_readable_though_not_eligible() {
    assert!(assess(&candidate(&certified(Outcome::NotRecovered)), &situation()).unwrap().is_readable());
}

#[test]
fn a_range_must_be_one_that_versions_can_be_compared_with() {
    assert_eq!(["4.x", ">=4.1, <5", "the new ones"].map(eligibility::is_range), [true, true, false]);
    assert_eq!(["4.2.0-rc1", "4.2-4.5", "v4.2.0 - v4.5.0"].map(eligibility::is_range), [true, false, false]);
}

#[test]
fn a_version_covers_only_what_it_spells() {
    let covered = |range: &str| {
        let versions = ["4.2.0", "4.2.7", "4.3.0", "4.9.0", "5.0.0"].into_iter();
        versions.filter(|version| in_range(range, version) == Some(true)).collect::<Vec<_>>()
    };
    assert_eq!(covered("4.2.0"), ["4.2.0"]);
    assert_eq!(covered(" v4.2.0-rc1"), ["4.2.0"]);
    assert_eq!(covered("4.2"), ["4.2.0", "4.2.7"]);
    assert_eq!(covered("4.2.0, 4.3.0"), ["4.2.0", "4.3.0"]);
    assert_eq!(covered("4.2.x"), ["4.2.0", "4.2.7"]);
    assert_eq!(covered(">=4.3, <5"), ["4.3.0", "4.9.0"]);
    assert_eq!(covered("^4.3"), ["4.3.0", "4.9.0"]);
    assert_eq!([covered("4").len(), covered("4.x").len(), covered("*").len()], [4, 4, 5]);
}
