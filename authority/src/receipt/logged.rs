//! What a bundle's proofs show: that its receipt is in the tenant's log, and when witnesses had seen it there.

use std::collections::BTreeMap;

use super::{Bundle, Code, Failure, Manifest, Trust, bundle::RECEIPT};
use crate::{
    TenantId, Timestamp, log,
    log::{Key, KeyKind, Note, Proof},
};

const MOST_PROOFS: usize = 16;

#[derive(Clone, Debug, Default)]
pub(super) struct Logged {
    pub proofs: Vec<Proof>,
    /// The names of the trusted witnesses that have cosigned.
    pub witnesses: Vec<String>,
    /// When a quorum had seen it.
    pub witnessed_at: Option<Timestamp>,
}

impl Logged {
    pub fn of(bundle: &Bundle, manifest: &Manifest, trust: &Trust) -> Result<Self, Failure> {
        let files: Vec<_> = bundle.files.iter().filter(|(path, _)| Bundle::is_proof(path)).collect();
        Code::BadProof.unless(files.len() <= MOST_PROOFS, "The bundle has more than 16 proofs.")?;
        let (mut proofs, mut first_seen) = (Vec::new(), BTreeMap::new());
        for (path, bytes) in files {
            let unreadable = |fault: &dyn std::error::Error| Code::BadProof.because(format!("In {path}: {fault}."));
            let text = str::from_utf8(bytes).map_err(|fault| unreadable(&fault))?;
            let proof: Proof = text.parse().map_err(|fault| unreadable(&fault))?;
            for (witness, time) in cosignatures(&proof.note, manifest.tenant, trust)? {
                first_seen.entry(witness).and_modify(|first: &mut Timestamp| *first = time.min(*first)).or_insert(time);
            }
            if proof.index + 1 != u64::from(manifest.number) || !proof.includes(bundle.file(RECEIPT)?) {
                return Err(
                    Code::BadProof.because(format!("{path} does not show this receipt at its place in the log."))
                );
            }
            proofs.push(proof);
        }
        Ok(Self {
            proofs,
            witnesses: first_seen.keys().map(|witness| trust.witnesses()[*witness].name.clone()).collect(),
            witnessed_at: of_quorum(first_seen.into_values().collect(), trust, Ord::cmp),
        })
    }
}

/// Checks that a note is a checkpoint of the tenant's log. Gives each trusted cosignature, as its witness's position in
/// the trust file and its time.
pub(super) fn cosignatures(note: &Note, tenant: TenantId, trust: &Trust) -> Result<Vec<(usize, Timestamp)>, Failure> {
    let origin = &note.checkpoint.origin;
    let forged = |fault| Code::BadProof.because(format!("On the checkpoint, {fault}."));
    if !log::is_origin_of(tenant, origin) || trust.log.as_ref().is_some_and(|log| !log.names.contains(origin)) {
        return Err(Code::UnknownLog.because(format!(
            "The trust file does not name the log {origin:?}. A log takes a new name when it is restarted after a fork."
        )));
    }
    // A revoked key counts here. Alone, its signature proves nothing that the receipt's does not.
    let keys: Vec<_> = trust.keys.iter().map(|key| Key::new(origin, KeyKind::Log, &*key.x)).collect();
    if !note.is_signed_by(&keys).map_err(forged)? {
        return Err(Code::UntrustedKey.because("The key that signed the checkpoint is not in the trust file."));
    }
    let mut found = Vec::new();
    for (position, witness) in trust.witnesses().iter().enumerate() {
        found.extend(note.cosigned_at(witness).map_err(forged)?.into_iter().map(|time| (position, time)));
    }
    Ok(found)
}

/// Of one time for each witness, the one that completes the quorum when they are taken in this order.
pub(super) fn of_quorum(
    mut times: Vec<Timestamp>,
    trust: &Trust,
    order: fn(&Timestamp, &Timestamp) -> std::cmp::Ordering,
) -> Option<Timestamp> {
    times.sort_by(order);
    times.get(trust.log.as_ref()?.quorum.checked_sub(1)? as usize).copied()
}
