//! What a trust file may say, and when its keys count.

use authority::{
    log::{Key, KeyKind},
    receipt::{Code, Requirement, Trust, TrustedKey, TrustedLog, verify},
    *,
};

use crate::{
    history::*,
    logs::{Log, SEEN, witnessed},
};

#[test]
fn each_witness_is_listed_once_and_by_a_cosigning_key_even_if_the_rest_make_a_quorum() {
    let [first, second, _] = witnessed().log.unwrap().witnesses.try_into().unwrap();
    let is_sound =
        |other| TrustedLog { names: vec![], witnesses: vec![first.clone(), other], quorum: 1 }.check().is_ok();
    let renamed = Key { name: "another".into(), ..first.clone() };
    let of_a_log = Key { kind: KeyKind::Log, ..second.clone() };
    assert_eq!([second, renamed, of_a_log].map(is_sound), [true, false, false]);
}

#[test]
fn a_leaked_key_counts_only_for_what_was_witnessed_earlier_whether_or_not_it_is_revoked() {
    let log = Log::default().closed(1);
    let bundle = log.proven(1, &[log.proof(1, 1, &[(1, 0), (2, 0)])]);
    for revoked in [false, true] {
        let fault = |millis_later| {
            let leaked_at = Some(Timestamp::from_millis(SEEN as i64 * 1_000 + millis_later));
            let keys = vec![TrustedKey { revoked, leaked_at, ..trust().keys.remove(0) }];
            verify(&bundle, &Trust { keys, ..witnessed() }, Requirement::Passkey).err().map(|failure| failure.code)
        };
        assert_eq!([0, 1].map(fault), [Some(Code::KeyNotValid), None], "{revoked}");
    }
}

#[test]
fn a_keys_thumbprint_is_that_of_rfc_8037() {
    let public: Bytes = "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo".parse().unwrap();
    assert_eq!(TrustedKey::new(public.0).thumbprint(), "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k");
}
