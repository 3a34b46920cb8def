//! The receipt of a history, and the key that signs it.

use authority::{
    receipt::{Bundle, Manifest, Trust, TrustedKey, policy_file},
    *,
};
use ed25519_dalek::{Signer, SigningKey};

use super::History;

/// Signs the test vectors. Its secret is on this line, so nothing real may trust it.
pub fn test_key() -> SigningKey {
    SigningKey::from_bytes(&[7; 32])
}

pub fn trust() -> Trust {
    Trust { keys: vec![TrustedKey::new(test_key().verifying_key())], ..Trust::default() }
}

impl History {
    pub fn unsigned(&self) -> Bundle {
        let entries: Vec<_> = self.steps.iter().map(|(event, command)| Entry::new(event, command)).collect();
        Bundle::of_ledger(&entries, policy_file(self.format.rules().unwrap()))
    }

    pub fn manifest(&self, bundle: &Bundle) -> Manifest {
        let head = Head::of(&self.steps.last().unwrap().0);
        Manifest {
            format: self.format,
            tenant: self.incident.tenant,
            incident: Some(self.incident.id),
            open: !self.incident.state.is_final() && self.format > Format::FIRST,
            number: 1,
            previous: None,
            supersedes: None,
            issued_at: self.now,
            events: self.steps.len() as u32,
            head: head.hash.unwrap(),
            index: bundle.index_digest().unwrap(),
        }
    }

    pub fn redacted(&self) -> Bundle {
        let bundle = self.unsigned();
        sign(&self.manifest(&bundle), bundle, &test_key())
    }

    pub fn full(&self) -> Bundle {
        let (mut bundle, used) = (self.redacted(), Sealed::all_in(&serde_json::to_value(&self.steps).unwrap()));
        self.texts.iter().filter(|text| used.contains(&text.commitment())).for_each(|text| bundle.disclose(text));
        bundle
    }
}

pub fn sign(manifest: &Manifest, mut bundle: Bundle, key: &SigningKey) -> Bundle {
    let input = manifest.signing_input(&TrustedKey::new(key.verifying_key()));
    bundle.attach_receipt(&format!("{input}.{}", Bytes::of(key.sign(input.as_bytes()).to_bytes())));
    bundle
}
