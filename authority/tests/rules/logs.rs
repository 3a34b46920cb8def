//! A tenant's log: its tree, its proofs, and what witnesses add to a receipt.

use authority::{
    log::{
        Addition, Checkpoint, Key, KeyKind, Note, NoteSignature, Proof, is_origin_of, origin,
        tree::{self, Frontier, Tree},
    },
    receipt::{Bundle, Code, Code::*, Manifest, Requirement, Trust, TrustedKey, TrustedLog, verify},
    *,
};
use ed25519_dalek::{Signer, SigningKey};

use crate::{history::*, vectors::Vectors};

/// An hour after the histories begin.
pub const SEEN: u64 = 1_772_449_200;
pub const TENANT: [u8; 10] = [0xaa; 10];

fn witness_key(number: u8) -> SigningKey {
    SigningKey::from_bytes(&[100 + number; 32])
}

fn witness(number: u8) -> Key {
    Key::new(&format!("witness{number}.example.com"), KeyKind::Witness, witness_key(number).verifying_key())
}

/// Names three witnesses, of which two must cosign.
pub fn witnessed() -> Trust {
    let log =
        TrustedLog { names: vec![origin(TENANT.into(), None)], witnesses: [1, 2, 3].map(witness).into(), quorum: 2 };
    Trust { log: Some(log), ..trust() }
}

/// Receipts that are numbered and linked, as a server would issue them.
#[derive(Clone, Default)]
pub struct Log {
    pub bundles: Vec<Bundle>,
    manifests: Vec<Manifest>,
}

impl Log {
    pub fn add(mut self, bundle: Bundle, manifest: &Manifest) -> Self {
        let earlier = self.manifests.iter().rfind(|it| it.incident.is_some() && it.incident == manifest.incident);
        let manifest = Manifest {
            number: self.manifests.len() as u32 + 1,
            previous: self.manifests.last().map(Manifest::digest),
            supersedes: earlier.map(Manifest::digest),
            ..manifest.clone()
        };
        self.bundles.push(sign(&manifest, bundle, &test_key()));
        self.manifests.push(manifest);
        self
    }

    pub fn with(self, history: &History) -> Self {
        self.add(history.unsigned(), &history.manifest(&history.unsigned()))
    }

    /// Adds the receipt of an incident with this id, which was closed at once.
    pub fn closed(self, id: u8) -> Self {
        let incident = Incident::unopened(TENANT.into(), [id; 10].into());
        self.with(&History { incident, ..History::unopened() }.with_passkeys().then(&[Kind::Open, Kind::Close]))
    }

    /// Signs the newest receipt again, with a change to its manifest.
    pub fn amended(mut self, change: impl FnOnce(&mut Manifest)) -> Self {
        let (manifest, bundle) = (self.manifests.last_mut().unwrap(), self.bundles.pop().unwrap());
        change(manifest);
        self.bundles.push(sign(manifest, bundle, &test_key()));
        self
    }

    fn tree(&self, size: usize) -> Tree {
        self.bundles[..size].iter().map(|bundle| tree::leaf(&bundle.files["receipt.jws"])).collect()
    }

    /// `cosigned` has pairs of a witness and the seconds after [`SEEN`] at which it cosigned.
    pub fn checkpoint(&self, size: usize, cosigned: &[(u8, u64)]) -> Note {
        signed(
            Checkpoint { origin: origin(TENANT.into(), None), size: size as u64, root: self.tree(size).root() },
            cosigned,
        )
    }

    pub fn proof(&self, number: usize, size: usize, cosigned: &[(u8, u64)]) -> Proof {
        let index = number as u64 - 1;
        let path = self.tree(size).hashes(tree::inclusion(index, size as u64));
        Proof { index, path, note: self.checkpoint(size, cosigned) }
    }

    pub fn proven(&self, number: usize, proofs: &[Proof]) -> Bundle {
        let mut bundle = self.bundles[number - 1].clone();
        bundle.attach_proofs(proofs);
        bundle
    }
}

fn signed(checkpoint: Checkpoint, cosigned: &[(u8, u64)]) -> Note {
    let mut note = Note::unsigned(checkpoint);
    let key = Key::new(&note.checkpoint.origin, KeyKind::Log, test_key().verifying_key());
    note.signatures.push(key.signature(&test_key().sign(note.text().as_bytes()).to_bytes()));
    for &(number, seconds) in cosigned {
        let value = witness_key(number).sign(note.cosigned_text(SEEN + seconds).as_bytes());
        note.signatures.push(witness(number).cosignature(SEEN + seconds, &value.to_bytes()));
    }
    note
}

fn seven() -> Log {
    (1..=7).fold(Log::default(), Log::closed)
}

fn of_nothing() -> Note {
    Log::default().checkpoint(0, &[])
}

fn at(seconds: u64) -> Timestamp {
    Timestamp::from_seconds((SEEN + seconds) as i64)
}

pub fn vectors(vectors: &mut Vectors) {
    let log = seven();
    let good = log.proof(3, 7, &[(1, 10), (2, 30), (3, 20)]);
    let changed = |change: &dyn Fn(&mut Proof)| {
        let mut proof = good.clone();
        change(&mut proof);
        log.proven(3, &[proof])
    };
    let rewritten = |from: &str, to: &str| {
        let mut bundle = log.bundles[2].clone();
        bundle.files.insert("receipt.tlog-proof".into(), good.to_string().replace(from, to).into());
        bundle
    };
    let named = |name: String| {
        let note = signed(Checkpoint { origin: name, ..good.note.checkpoint.clone() }, &[(1, 10), (2, 30)]);
        log.proven(3, &[Proof { note, ..good.clone() }])
    };
    let leaked = |seconds| {
        let key = TrustedKey { revoked: true, leaked_at: Some(at(seconds)), ..trust().keys.remove(0) };
        Trust { keys: vec![key], ..witnessed() }
    };
    vectors.trust("trust-witnessed", &witnessed());
    vectors.trust("trust-leaked-later", &leaked(21));
    vectors.trust("trust-leaked-earlier", &leaked(20));

    let other_history = (11..=17).fold(Log::default(), Log::closed);
    let failing = |code: Code| code.as_str();
    let cases = [
        ("witnessed", changed(&|_| {}), "VERIFIED"),
        (
            "witnessed-apart",
            log.proven(3, &[log.proof(3, 3, &[(1, 5)]), log.proof(3, 6, &[(1, 8), (3, 9)])]),
            "VERIFIED",
        ),
        ("witnessed-with-an-extra-line", rewritten("index", "extra AAAA\nindex"), "VERIFIED"),
        ("witnessed-beside-a-stranger", log.proven(3, &[log.proof(3, 4, &[(9, 1), (1, 2), (2, 3)])]), "VERIFIED"),
        ("witnessed-first-of-one", log.proven(1, &[log.proof(1, 1, &[(1, 2), (2, 3)])]), "VERIFIED"),
        ("no-proof", log.bundles[2].clone(), failing(NotWitnessed)),
        ("no-quorum", log.proven(3, &[log.proof(3, 7, &[(1, 10), (9, 10)])]), failing(NotWitnessed)),
        ("one-witness-twice", log.proven(3, &[log.proof(3, 7, &[(1, 10), (1, 11)])]), failing(NotWitnessed)),
        ("proof-of-another-receipt", log.proven(3, &[log.proof(4, 7, &[(1, 1), (2, 1)])]), failing(BadProof)),
        ("proof-in-another-history", log.proven(3, &[other_history.proof(3, 7, &[(1, 1), (2, 1)])]), failing(BadProof)),
        ("proof-with-a-flipped-hash", changed(&|proof| proof.path[1].0[0] ^= 1), failing(BadProof)),
        ("proof-cut-short", changed(&|proof| _ = proof.path.pop()), failing(BadProof)),
        ("proof-too-long", changed(&|proof| proof.path.push(Digest([0; 32]))), failing(BadProof)),
        ("proof-with-other-line-endings", rewritten("\n", "\r\n"), failing(BadProof)),
        ("proof-with-a-padded-index", rewritten("index 2", "index 02"), failing(BadProof)),
        ("checkpoint-resized", rewritten("\n7\n", "\n8\n"), failing(BadProof)),
        ("checkpoint-unsigned", changed(&|proof| _ = proof.note.signatures.remove(0)), failing(UntrustedKey)),
        (
            "cosignature-of-another-checkpoint",
            changed(&|proof| proof.note.signatures[1] = log.checkpoint(6, &[(1, 10)]).signatures.remove(1)),
            failing(BadProof),
        ),
        ("bad-proof-beside-a-good-one", log.proven(3, &[good.clone(), log.proof(4, 7, &[])]), failing(BadProof)),
        ("log-restarted-unbeknown", named(origin(TENANT.into(), Some(at(0)))), failing(UnknownLog)),
    ];
    for (name, bundle, code) in cases {
        vectors.bundle(name, &bundle);
        vectors.witnessed_case(name, name, "trust-witnessed", true, code);
    }
    vectors.bundle("log-of-another-tenant", &named(origin([1; 10].into(), None)));
    for (name, bundle, trust, code) in [
        ("proof-checked-unasked", "proof-with-a-flipped-hash", "trust", "E_BAD_PROOF"),
        ("proof-with-no-log-named", "witnessed", "trust", "VERIFIED"),
        ("restart-with-no-log-named", "log-restarted-unbeknown", "trust", "VERIFIED"),
        ("log-of-another-tenant", "log-of-another-tenant", "trust", "E_UNKNOWN_LOG"),
        ("no-quorum-and-none-required", "no-quorum", "trust-witnessed", "VERIFIED"),
        ("witnessed-before-the-leak", "witnessed", "trust-leaked-later", "VERIFIED"),
        ("witnessed-after-the-leak", "witnessed", "trust-leaked-earlier", "E_KEY_NOT_VALID"),
        ("never-witnessed-and-leaked", "no-quorum", "trust-leaked-later", "E_KEY_NOT_VALID"),
        ("witnessed-and-leaked-nobody-knows-when", "witnessed", "trust-key-revoked", "E_KEY_NOT_VALID"),
    ] {
        vectors.witnessed_case(name, bundle, trust, false, code);
    }
}

/// The leaves of RFC 6962's reference tests.
fn reference_leaves() -> Vec<Digest> {
    let leaves = ["", "00", "10", "2021", "3031", "40414243", "5051525354555657", "606162636465666768696a6b6c6d6e6f"];
    leaves.map(|leaf| tree::leaf(&hex::decode(leaf).unwrap())).into()
}

#[test]
fn the_tree_has_the_roots_of_certificate_transparency() {
    let root = |size| Tree::from_iter(reference_leaves().into_iter().take(size)).root().to_string();
    assert_eq!(root(0), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
    assert_eq!(root(1), "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d");
    assert_eq!(root(8), "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328");
}

#[test]
fn proofs_have_the_hashes_of_the_examples_in_rfc_6962() {
    assert_eq!(tree::inclusion(3, 7), [2..3, 0..2, 4..7]);
    assert_eq!(tree::inclusion(6, 7), [4..6, 0..4]);
    assert_eq!(tree::consistency(3, 7), [2..3, 3..4, 0..2, 4..7]);
    assert_eq!(tree::consistency(4, 7), [tree::Span { start: 4, end: 7 }]);
    assert_eq!(tree::consistency(6, 7), [4..6, 6..7, 0..4]);
    assert_eq!(tree::consistency(7, 7), []);
}

#[test]
fn every_proof_in_small_trees_holds_and_none_survives_a_change() {
    let leaves: Vec<_> = (0..34u8).map(|leaf| tree::leaf(&[leaf])).collect();
    let tree_of = |size: u64| Tree::from_iter(leaves[..size as usize].iter().copied());
    let damaged = |hashes: &[Digest]| {
        let flipped = (0..hashes.len()).map(|at| [&hashes[..at], &[Digest([9; 32])], &hashes[at + 1..]].concat());
        let shorter = hashes.split_last().map(|(_, rest)| rest.to_vec());
        flipped.chain(shorter).chain([[hashes, &[Digest([9; 32])]].concat()]).collect::<Vec<_>>()
    };
    for size in 1..=34 {
        let (whole, root) = (tree_of(size), tree_of(size).root());
        for index in 0..size {
            let (leaf, path) = (leaves[index as usize], whole.hashes(tree::inclusion(index, size)));
            assert!(tree::includes(root, size, index, leaf, &path));
            assert!(!tree::includes(root, size, index + 1, leaf, &path));
            assert!(damaged(&path).iter().all(|path| !tree::includes(root, size, index, leaf, path)));
            assert_eq!(Frontier::before(index, size, &path).root(), tree_of(index).root());
        }
        for old in 0..=size {
            let (earlier, proof) = ((old, tree_of(old).root()), whole.hashes(tree::consistency(old, size)));
            assert!(tree::extends(earlier, (size, root), &proof), "{old} {size}");
            assert!(damaged(&proof).iter().all(|proof| !tree::extends(earlier, (size, root), proof)));
            assert_eq!(tree::extends((old, Digest([9; 32])), (size, root), &proof), old == 0);
            assert_eq!(tree::extends((size, root), earlier, &proof), old == size);
        }
    }
    assert!(!tree::extends((0, Digest([0; 32])), (0, Digest([9; 32])), &[]));
}

#[test]
fn a_proof_needs_hashes_only_in_proportion_to_the_logarithm_of_the_log() {
    let stored = |spans: Vec<tree::Span>| spans.into_iter().flat_map(tree::subtrees).count();
    assert_eq!([10_000, 100_000].map(|size| stored(tree::inclusion(1_234, size))), [17, 21]);
}

#[test]
fn a_verifier_key_is_read_as_the_specification_writes_it() {
    let written = "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k";
    assert_eq!(written.parse::<Key>().unwrap().to_string(), written);
    assert!(written.replace("530d", "530e").parse::<Key>().is_err());
    let is_read = |name, length| Key::new(name, KeyKind::Witness, vec![1; length]).to_string().parse::<Key>().is_ok();
    assert_eq!([31, 32, 33].map(|length| is_read("a", length)), [false, true, false]);
    assert!(!is_read("a b", 32));
}

#[test]
fn a_signature_has_a_plain_name_an_id_and_a_value() {
    let is_read = |name: &str, bytes: &str| format!("— {name} {bytes}").parse::<NoteSignature>().is_ok();
    assert!(Key::is_name("example.com/ü") && is_read("example.com/ü", "AAAAAAA="));
    assert!(!is_read("example.com/ü", "AAAAAA=="));
    for name in ["", "a+b", "a b", "a\u{a0}b", "a\u{7f}b"] {
        assert!(!Key::is_name(name) && !is_read(name, "AAAAAAA="), "{name:?}");
    }
}

#[test]
fn a_logs_name_is_its_tenants_alone_or_before_a_slash() {
    let (tenant, name) = (TENANT.into(), "countersign/ten_aaaaaaaaaaaaaaaaaaaa");
    assert_eq!(origin(tenant, None), name);
    assert_eq!(origin(tenant, Some(at(0))), format!("{name}/1772449200000"));
    assert_eq!(["", "/1", "1"].map(|rest| is_origin_of(tenant, &format!("{name}{rest}"))), [true, true, false]);
    assert!(!is_origin_of([1; 10].into(), name));
}

#[test]
fn a_checkpoint_is_read_only_within_the_limits_of_its_format() {
    let (note, written) = (of_nothing(), of_nothing().to_string());
    let read = |from, to: &str| written.replacen(from, to, 1).parse::<Note>().ok();
    let size = |digits| read("\n0\n", &format!("\n{digits}\n")).map(|note| note.checkpoint.size);
    assert_eq!(["0", "9007199254740991"].map(size), [Some(0), Some((1 << 53) - 1)]);
    assert_eq!(["9007199254740992", "07", "+7"].map(size), [None; 3]);

    let with_line = |line: &str| read("\n\n", &format!("\n{line}\n\n")).map(|note| note.text().to_owned());
    assert_eq!(with_line("a b"), Some(format!("{}a b\n", note.text())));
    assert_eq!(["", "a\u{1f}b", "a\r"].map(with_line), [None, None, None]);
    let is_read_at = |bytes: usize| with_line(&"a".repeat(bytes - written.len() - 1)).is_some();
    assert_eq!([131_071, 131_072, 131_073].map(is_read_at), [true, true, false]);
}

#[test]
fn a_request_to_a_witness_is_an_old_size_at_most_63_hashes_and_a_checkpoint() {
    for (hashes, is_read) in [(0, true), (63, true), (64, false)] {
        let addition = Addition { old: 5, consistency: vec![Digest([0; 32]); hashes], note: of_nothing() };
        let written = format!("old 5\n{}\n{}", format!("{}=\n", "A".repeat(43)).repeat(hashes), addition.note);
        assert_eq!(addition.to_string(), written);
        assert_eq!(written.parse().ok(), is_read.then_some(addition));
    }
}

#[test]
fn only_a_signature_with_both_the_name_and_the_id_of_a_key_is_checked_against_it() {
    let note = of_nothing();
    let ours = Key::new(&note.checkpoint.origin, KeyKind::Log, test_key().verifying_key());
    let namesake = Key { public: witness(1).public, ..ours.clone() };
    let is_signed_by = |keys: [&Key; 2]| note.is_signed_by(&keys.map(Key::clone)).unwrap();
    assert_eq!([[&ours, &namesake], [&namesake, &ours], [&namesake, &namesake]].map(is_signed_by), [true, true, false]);
    let renamed = note.signatures[0].to_string().replace(&ours.name, "another").parse().unwrap();
    assert!(ours.is_named_by(&note.signatures[0]) && !ours.is_named_by(&renamed));
}

#[test]
fn a_cosignature_needs_a_valid_time_above_zero() {
    let cosigned_at = |seconds| {
        let mut note = of_nothing();
        let value = witness_key(1).sign(note.cosigned_text(seconds).as_bytes());
        note.signatures.push(witness(1).cosignature(seconds, &value.to_bytes()));
        note.cosigned_at(&witness(1)).ok()
    };
    assert_eq!([0, 1, 1 << 53, u64::MAX].map(cosigned_at), [None, Some(vec![Timestamp::from_seconds(1)]), None, None]);
}

#[test]
fn a_bundle_has_at_most_16_proofs_each_at_the_place_of_its_number() {
    let code = |log: &Log, proofs| {
        let bundle = log.proven(1, &vec![log.proof(1, 1, &[]); proofs]);
        verify(&bundle, &witnessed(), Requirement::Passkey).err().map(|failure| failure.code)
    };
    let log = Log::default().closed(1);
    assert_eq!([code(&log, 16), code(&log, 17)], [None, Some(BadProof)]);
    let misplaced = log.amended(|manifest| (manifest.number, manifest.previous) = (2, Some(Digest([1; 32]))));
    assert_eq!([code(&misplaced, 0), code(&misplaced, 1)], [None, Some(BadProof)]);
}

#[test]
fn a_receipt_is_witnessed_when_the_last_of_its_quorum_first_saw_it() {
    let log = seven();
    let report = |proofs: &[Proof]| verify(&log.proven(3, proofs), &witnessed(), Requirement::Passkey).unwrap();
    let together = report(&[log.proof(3, 7, &[(1, 10), (2, 30), (3, 20)])]);
    assert_eq!(together.witnessed_at, Some(at(20)));
    assert!(together.proven.iter().any(|line| line.starts_with("It existed no later than 2026-03-02T11:00:20Z")));
    assert_eq!(report(&[log.proof(3, 3, &[(1, 5)]), log.proof(3, 6, &[(1, 80), (3, 9)])]).witnessed_at, Some(at(9)));
}

#[test]
fn no_byte_of_a_proof_can_change_and_leave_the_receipt_witnessed() {
    let log = seven();
    let bundle = log.proven(3, &[log.proof(3, 7, &[(1, 10), (2, 30)])]);
    for at in 0..bundle.files["receipt.tlog-proof"].len() {
        let mut changed = bundle.clone();
        changed.files.get_mut("receipt.tlog-proof").unwrap()[at] ^= 1;
        let verified = verify(&changed, &witnessed(), Requirement::Passkey);
        assert!(verified.and_then(|report| report.require_witnessed()).is_err(), "byte {at}");
    }
}

#[test]
fn a_trust_file_cannot_count_one_witness_twice_or_ask_for_none() {
    let is_sound = |witnesses: Vec<Key>, quorum| {
        Trust::parse(&Trust { log: Some(TrustedLog { names: vec![], witnesses, quorum }), ..trust() }.to_json()).is_ok()
    };
    assert!(is_sound(vec![], 0) && is_sound(vec![witness(1)], 1));
    assert!(!is_sound(vec![witness(1)], 0) && !is_sound(vec![witness(1)], 2));
    assert!(!is_sound(vec![witness(1), Key { name: "another".into(), ..witness(1) }], 2));
    assert!(!is_sound(vec![Key { kind: KeyKind::Log, ..witness(1) }], 1));
}
