//! A signature counts only for the person, act, moment and site that it was made for.

use authority::{
    ledger::{
        passkey::{BadAssertion, Ceremony, PublicKey},
        statement,
        statement::Statement,
    },
    *,
};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::history::*;

fn approve_with(passkey: Passkey, change: impl FnOnce(&mut Statement)) -> Result<(), Refusal> {
    let mut history = History::opened().with_passkeys().then(&[Kind::Propose]);
    let command = history.command(Kind::Approve);
    let mut statement = history.statement(passkey.number, &command);
    change(&mut statement);
    let request = history.request(Role::Operator, passkey.number, command);
    history.submit(Request { signature: Some(passkey.sign(statement)), ..request })
}

#[test]
fn an_assertion_holds_only_for_what_it_was_made_for() {
    for passkey in [Passkey::of(1), Passkey::of(2), Passkey::of(WINDOWS)] {
        let refused = |passkey, change: fn(&mut Statement), why| {
            assert_eq!(approve_with(passkey, change), Err(Refusal::Assertion(why)));
        };
        assert_eq!(approve_with(passkey, |_| {}), Ok(()));
        refused(passkey, |statement| statement.person = person(9), BadAssertion::OtherPerson);
        refused(passkey, |statement| statement.tenant = [9; 10].into(), BadAssertion::OtherPerson);
        refused(passkey, |statement| statement.expires_at = Timestamp::default(), BadAssertion::Expired);
        refused(passkey, |statement| statement.acts[0].object = Digest([9; 32]), BadAssertion::OtherAct);
        refused(passkey, |statement| statement.acts[0].epoch = None, BadAssertion::OtherAct);
        refused(passkey, |statement| statement.acts[0].chain = "another".into(), BadAssertion::OtherAct);
        refused(
            Passkey { origin: "https://countersign.example.com:8443", ..passkey },
            |_| {},
            BadAssertion::OtherOrigin,
        );
        refused(Passkey { flags: 0x01, ..passkey }, |_| {}, BadAssertion::Unverified);
        refused(Passkey { flags: 0x04, ..passkey }, |_| {}, BadAssertion::Unverified);
    }
}

#[test]
fn one_statement_may_cover_a_batch() {
    let batch = |statement: &mut Statement| {
        statement.acts.insert(0, statement::Act { chain: "another".into(), ..statement.acts[0].clone() });
    };
    assert_eq!(approve_with(Passkey::of(2), batch), Ok(()));
}

#[test]
fn an_assertion_cannot_be_used_in_a_later_epoch() {
    let mut history = History::opened().with_passkeys().then(&[Kind::TakeTools]);
    let request = history.usual(Command::ReturnTools);
    history.submit(request.clone()).unwrap();
    assert_eq!(history.then(&[Kind::TakeTools]).submit(request), Err(BadAssertion::OtherAct.into()));
}

#[test]
fn a_response_is_for_one_ceremony_in_a_top_level_page_of_one_host() {
    let ceremony = Ceremony { kind: "webauthn.create", origin: "https://example.com:8443", challenge: b"abc" };
    let data = |host: &str, length| [&Sha256::digest(host)[..], &[0x45, 0, 0, 0, 0]].concat()[..length].to_vec();
    let check = |member: &str, value: Value, data: Vec<u8>| {
        let mut client = json!({"type": "webauthn.create", "challenge": "YWJj", "origin": "https://example.com:8443"});
        client[member] = value;
        ceremony.check(client.to_string().as_bytes(), &data).err()
    };
    assert_eq!(check("crossOrigin", json!(false), data("example.com", 37)), None);
    assert_eq!(check("crossOrigin", json!(false), data("example.com", 36)), Some(BadAssertion::Malformed));
    assert_eq!(check("crossOrigin", json!(false), data("com", 37)), Some(BadAssertion::OtherOrigin));
    assert_eq!(check("crossOrigin", json!(true), data("example.com", 37)), Some(BadAssertion::OtherOrigin));
    assert_eq!(check("type", json!("webauthn.get"), data("example.com", 37)), Some(BadAssertion::OtherAct));
    assert_eq!(check("challenge", json!("YWJk"), data("example.com", 37)), Some(BadAssertion::OtherAct));
}

#[test]
fn an_assertion_holds_only_under_its_own_key() {
    let statement = History::opened().statement(1, &Command::Claim);
    for (signer, other) in [(1, 3), (2, 4)] {
        let assertion = Passkey::of(signer).sign(statement.clone()).assertion;
        let [signer, other] = [signer, other].map(|number| Passkey::of(number).public());
        assert_eq!(signer.check_assertion(ORIGIN, &statement.digest().0, &assertion), Ok(()));
        assert_eq!(other.check_assertion(ORIGIN, &statement.digest().0, &assertion), Err(BadAssertion::Forged));
        assert_ne!(signer.fingerprint(), other.fingerprint());
    }
}

#[test]
fn an_rsa_key_has_the_usual_exponent_and_256_to_512_bytes_with_no_leading_zero() {
    for (exponent, length, first, expected) in [
        ("AQAB", 255, 0x80, false),
        ("AQAB", 256, 0x80, true),
        ("AQAB", 512, 0x01, true),
        ("AQAB", 513, 0x80, false),
        ("AQAB", 257, 0x00, false),
        ("Aw", 256, 0x80, false),
    ] {
        let mut modulus = vec![0xff; length];
        modulus[0] = first;
        let key = PublicKey::Rs256 { n: Bytes(modulus), e: exponent.parse().unwrap() };
        assert_eq!(key.is_usable(), expected, "{exponent}, {length} bytes from {first}");
    }
    assert_eq!([1, 2].map(|number| Passkey::of(number).public().is_usable()), [true; 2]);
}

#[test]
fn a_point_cannot_be_split_elsewhere_to_give_its_key_another_fingerprint() {
    let statement = History::opened().statement(2, &Command::Claim);
    let signature = Passkey::of(2).sign(statement.clone());
    let PublicKey::Es256 { crv, mut x, mut y } = signature.key else { unreachable!() };
    x.0.push(y.0.remove(0));
    let checked = PublicKey::Es256 { crv, x, y }.check_assertion(ORIGIN, &statement.digest().0, &signature.assertion);
    assert_eq!(checked, Err(BadAssertion::Forged));
}

#[test]
fn a_signature_names_the_exact_host_of_its_origin() {
    let mut history = History::opened().with_passkeys();
    let close = history.command(Kind::Close);
    let mut request = history.usual(close);
    request.signature.as_mut().unwrap().rp_id = "example.com".into();
    assert_eq!(history.submit(request), Err(BadAssertion::OtherOrigin.into()));
}
