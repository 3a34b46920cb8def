//! What must stand behind people's decisions, by the auditor's choice, and how a report counts them.

use authority::{
    Kind::*,
    receipt::{Bundle, PinnedPasskey, Requirement, Statements, Trust, verify},
};

use crate::{forgeries::from_the_console, history::*};

fn closed(passkeys: bool, paired: bool) -> Bundle {
    History { passkeys, paired, ..History::opened() }.then(&[Close]).full()
}

fn pinning(who: u8, key: u8, paired: bool) -> Trust {
    Trust { passkeys: vec![PinnedPasskey { person: person(who), key: Passkey::of(key).public(), paired }], ..trust() }
}

#[test]
fn a_decision_passes_by_what_stands_behind_it_and_what_the_auditor_requires() {
    const OK: &str = "VERIFIED";
    const NO_PASSKEY: &str = "E_PASSKEY_REQUIRED";
    const NO_DEVICE: &str = "E_PAIRED_DEVICE_REQUIRED";
    let strangers = || pinning(9, 9, false);
    for (bundle, trust, expected) in [
        (closed(true, true), trust(), [OK; 4]),
        (closed(true, false), trust(), [OK, OK, OK, NO_DEVICE]),
        (from_the_console(), trust(), [OK, OK, NO_PASSKEY, NO_DEVICE]),
        (closed(false, false), trust(), [OK, NO_PASSKEY, NO_PASSKEY, NO_DEVICE]),
        (closed(true, false), strangers(), ["E_NOT_PINNED"; 4]),
        (from_the_console(), strangers(), [OK, "E_NOT_PINNED", NO_PASSKEY, NO_DEVICE]),
        (closed(false, false), strangers(), [OK, NO_PASSKEY, NO_PASSKEY, NO_DEVICE]),
    ] {
        let answer = |require| verify(&bundle, &trust, require).map_or_else(|failure| failure.code.as_str(), |_| OK);
        let requirements = [Requirement::Click, Requirement::Console, Requirement::Passkey, Requirement::PairedDevice];
        assert_eq!(requirements.map(answer), expected);
    }
}

#[test]
fn only_signed_decisions_count_as_pinned_or_paired() {
    let clicked = History::opened().then(&[Note]);
    let at_the_desk = clicked.with_passkeys().then(&[Note]);
    let bundle = History { paired: true, ..at_the_desk }.then(&[Note, Close]).full();
    let counted = |trust| verify(&bundle, &trust, Requirement::Click).unwrap().statements;
    let unpinned = Statements { passkey: 3, session: 1, console: 0, pinned: 0, paired: 2 };
    assert_eq!(counted(trust()), unpinned);
    assert_eq!(counted(pinning(OPERATOR, OPERATOR, true)), Statements { pinned: 3, ..unpinned });
}

#[test]
fn a_signature_that_is_not_pinned_fails_with_its_event_and_what_the_trust_file_lacks() {
    let bundle = closed(true, true);
    let on = |origins: &[&str]| Trust { origins: origins.iter().map(ToString::to_string).collect(), ..trust() };
    let answer = |trust| verify(&bundle, &trust, Requirement::Passkey).err().map(|failure| failure.to_string());
    for (trust, expected) in [
        (pinning(9, OPERATOR, true), "The trust file pins passkeys, and none of per_02020202020202020202,"),
        (pinning(OPERATOR, 9, true), "The trust file pins other passkeys for this person."),
        (pinning(OPERATOR, OPERATOR, false), "It claims a paired device, and the trust file pins that passkey as none"),
        (on(&["https://example.com"]), "It was signed on a site that the trust file does not list."),
    ] {
        let failure = answer(trust).unwrap();
        assert!(failure.starts_with(&format!("E_NOT_PINNED: Event 2: {expected}")), "{failure}");
    }
    assert_eq!([pinning(OPERATOR, OPERATOR, true), on(&["https://example.com", ORIGIN])].map(answer), [None, None]);
}
