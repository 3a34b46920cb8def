//! A receipt's files, and the reproducible ZIP that carries them.

use std::{collections::BTreeMap, io::Write};

use rawzip::{CompressionMethod, ZipArchive, ZipArchiveWriter, time::UtcDateTime};
use serde::{Deserialize, Serialize};

use super::{Code, Failure};
use crate::{
    Digest, Disclosure, Entry, Rules,
    ledger::{canonical, canonical::Label},
    log::Proof,
};

pub const MAX_BYTES: u64 = 128 << 20;
pub const MAX_FILES: usize = 60_000;

pub(super) const RECEIPT: &str = "receipt.jws";
pub(super) const INDEX: &str = "index.json";
pub(super) const EVENTS: &str = "events.ndjson";
pub(super) const POLICY_FILE: &str = "policy.json";
pub(super) const START: &str = "start.json";
const PROOF_ENDING: &str = ".tlog-proof";
pub(super) const DISCLOSURES: &str = "disclosures/";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bundle {
    pub files: BTreeMap<String, Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Index {
    pub files: BTreeMap<String, Digest>,
}

pub(super) fn evidence_path(seq: usize, kind: &str) -> String {
    format!("evidence/{seq:04}-{kind}.json")
}

/// A format's policy table, as a bundle carries it.
pub fn policy_file(rules: Rules) -> Vec<u8> {
    canonical::to_bytes(&BTreeMap::from([("rules", Vec::from_iter(rules.policy()))]))
}

impl Bundle {
    /// The signed part of a bundle: a ledger prefix, its evidence, the policy table and their index.
    pub fn of_ledger(entries: &[Entry], policy: Vec<u8>) -> Self {
        Self::of((POLICY_FILE, policy), 1, entries)
    }

    /// The same for a part of a tenant's own chain, from event `first`. `start` says where the chain stood before it.
    pub fn of_tenant(entries: &[Entry], first: u32, start: Vec<u8>) -> Self {
        Self::of((START, start), first as usize, entries)
    }

    fn of((name, preface): (&str, Vec<u8>), first: usize, entries: &[Entry]) -> Self {
        let mut files = BTreeMap::from([(name.to_owned(), preface)]);
        let mut events = Vec::new();
        for (seq, entry) in (first..).zip(entries) {
            let event: serde_json::Value = serde_json::from_slice(&entry.event).unwrap_or_default();
            files.insert(evidence_path(seq, event["type"].as_str().unwrap_or_default()), entry.object.clone());
            events.extend(entry.event.iter().chain(b"\n"));
        }
        files.insert(EVENTS.into(), events);
        let mut bundle = Self { files };
        bundle.write_index();
        bundle
    }

    /// Lists every file now in the bundle. The signature and disclosures are added afterwards.
    pub fn write_index(&mut self) {
        self.files.remove(INDEX);
        let files = self.files.iter().map(|(path, bytes)| (path.clone(), Digest::of_bytes(Label::File, bytes)));
        let index = canonical::to_bytes(&Index { files: files.collect() });
        self.files.insert(INDEX.into(), index);
    }

    pub fn index_digest(&self) -> Result<Digest, Failure> {
        Ok(Digest::of_bytes(Label::File, self.file(INDEX)?))
    }

    /// The hash of each event, by which two receipts' histories can be compared.
    pub fn event_digests(&self) -> Vec<Digest> {
        let lines = self.file(EVENTS).unwrap_or_default().split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
        lines.map(|line| Digest::of_bytes(Label::Event, line)).collect()
    }

    pub fn attach_receipt(&mut self, jws: &str) {
        self.files.insert(RECEIPT.into(), jws.into());
    }

    /// Witnesses that were up at different times have cosigned different checkpoints, so there can be several.
    pub fn attach_proofs(&mut self, proofs: &[Proof]) {
        for (number, proof) in (1..).zip(proofs) {
            let stem = if number == 1 { "receipt".into() } else { format!("receipt-{number}") };
            self.files.insert(stem + PROOF_ENDING, proof.to_string().into());
        }
    }

    pub(super) fn is_proof(path: &str) -> bool {
        path.ends_with(PROOF_ENDING) && !path.contains('/')
    }

    pub fn disclose(&mut self, disclosure: &Disclosure) {
        self.files.insert(format!("{DISCLOSURES}{}.json", disclosure.commitment().0), canonical::to_bytes(disclosure));
    }

    pub(super) fn file(&self, path: &str) -> Result<&[u8], Failure> {
        let bytes = self.files.get(path).map(Vec::as_slice);
        bytes.ok_or_else(|| Code::MissingFile.because(format!("The bundle has no {path}.")))
    }

    /// Adds a file that was read from outside, refusing unsafe and repeated names.
    pub fn admit(&mut self, path: &str, bytes: Vec<u8>) -> Result<(), Failure> {
        let plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let safe = |segment: &str| segment.starts_with(plain) && segment.chars().all(|c| plain(c) || ".-".contains(c));
        let is_safe = path.split('/').count() <= 2 && path.split('/').all(safe);
        Code::BadArchive.unless(is_safe, format!("The name {path:?} is not safe."))?;
        Code::BadArchive.unless(self.files.insert(path.into(), bytes).is_none(), format!("{path} appears twice."))
    }

    pub fn to_zip(&self) -> Vec<u8> {
        let write = || -> Result<Vec<u8>, rawzip::Error> {
            let mut archive = ZipArchiveWriter::new(Vec::new());
            for (path, bytes) in &self.files {
                let file = archive.new_file(path.as_str()).compression_method(CompressionMethod::STORE);
                let (mut entry, config) = file.last_modified(UtcDateTime::from_unix(315_532_800)).start()?;
                let mut writer = config.wrap(&mut entry);
                writer.write_all(bytes)?;
                let (_, descriptor) = writer.finish()?;
                entry.finish(descriptor)?;
            }
            archive.finish()
        };
        write().expect("writing to memory cannot fail")
    }

    pub fn from_zip(zip: &[u8]) -> Result<Self, Failure> {
        let unreadable =
            |error: rawzip::Error| Code::BadArchive.because(format!("This is not a readable ZIP file ({error})."));
        Code::TooLarge.unless(zip.len() as u64 <= MAX_BYTES, "The archive is larger than 128 MiB.")?;
        let archive = ZipArchive::from_slice(zip).map_err(unreadable)?;

        let (mut bundle, mut entries, mut count, mut size) = (Self::default(), archive.entries(), 0, 0u64);
        while let Some(header) = entries.next_entry().map_err(unreadable)? {
            // Entries may overlap, so a small archive can still name a great deal of data.
            (count, size) = (count + 1, size.saturating_add(header.uncompressed_size_hint()));
            Code::TooLarge.unless(count <= MAX_FILES && size <= MAX_BYTES, "The archive's contents are too large.")?;
            let name = header.file_path();
            let path = String::from_utf8_lossy(name.as_ref());
            if path.ends_with('/') {
                continue;
            }
            let stored = header.compression_method() == CompressionMethod::STORE && !header.flags().is_encrypted();
            Code::BadArchive
                .unless(stored, "An entry is compressed or encrypted. Unpack the archive and verify its folder.")?;
            let entry = archive.get_entry(header.wayfinder()).map_err(unreadable)?;
            let intact = entry.local_header().file_path().as_ref() == name.as_ref()
                && entry.data().len() as u64 == header.uncompressed_size_hint()
                && rawzip::crc32(entry.data()) == header.crc32();
            Code::BadArchive.unless(intact, format!("The entry {path:?} is damaged."))?;
            bundle.admit(&path, entry.data().to_vec())?;
        }
        Code::BadArchive.unless(count as u64 == archive.entries_hint(), "The archive miscounts its entries.")?;
        Ok(bundle)
    }
}
