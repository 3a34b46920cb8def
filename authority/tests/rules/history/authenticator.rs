//! Passkeys that sign in software.

use authority::{
    Bytes,
    ledger::{
        passkey::{Assertion, Ed25519, P256, PublicKey, rp_id},
        statement::{Signature, Statement},
    },
};
use ed25519_dalek::{Signer, SigningKey};
use ring::{rand::SystemRandom, rsa, signature::RSA_PKCS1_SHA256};
use sha2::{Digest as _, Sha256};

pub const ORIGIN: &str = "https://countersign.example.com";
/// Their passkey is RS256.
pub const WINDOWS: u8 = 21;

/// Even numbers sign with ES256 and odd ones with EdDSA, except [`WINDOWS`].
#[derive(Clone, Copy)]
pub struct Passkey {
    pub number: u8,
    pub origin: &'static str,
    pub flags: u8,
}

impl Passkey {
    pub fn of(number: u8) -> Self {
        Self { number, origin: ORIGIN, flags: 0x05 }
    }

    fn es256(self) -> Option<p256::ecdsa::SigningKey> {
        self.number.is_multiple_of(2).then(|| p256::ecdsa::SigningKey::from_slice(&[self.number; 32]).unwrap())
    }

    fn rs256(self) -> Option<rsa::KeyPair> {
        (self.number == WINDOWS).then(|| rsa::KeyPair::from_pkcs8(include_bytes!("test-only-rsa.der")).unwrap())
    }

    pub fn public(self) -> PublicKey {
        if let Some(key) = self.rs256() {
            let rsa::PublicKeyComponents { n, e } = key.public().into();
            return PublicKey::Rs256 { n: Bytes(n), e: Bytes(e) };
        }
        match self.es256() {
            Some(key) => {
                let point = key.verifying_key().to_sec1_point(false);
                PublicKey::Es256 {
                    crv: P256::Curve,
                    x: Bytes::of(point.x().unwrap()),
                    y: Bytes::of(point.y().unwrap()),
                }
            }
            None => PublicKey::EdDsa {
                crv: Ed25519::Curve,
                x: Bytes::of(SigningKey::from_bytes(&[self.number; 32]).verifying_key()),
            },
        }
    }

    pub fn sign(self, statement: Statement) -> Signature {
        let challenge = Bytes::of(statement.digest().0);
        let client_data = format!(r#"{{"type":"webauthn.get","challenge":"{challenge}","origin":"{}"}}"#, self.origin);
        let authenticator_data = [&Sha256::digest(rp_id(self.origin))[..], &[self.flags, 0, 0, 0, 1]].concat();
        let message = [&authenticator_data[..], &Sha256::digest(&client_data)[..]].concat();
        let value = match self.es256() {
            Some(key) => Bytes::of(Signer::<p256::ecdsa::Signature>::sign(&key, &message).to_der()),
            None if let Some(key) = self.rs256() => {
                let mut value = vec![0; 256];
                key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), &message, &mut value).unwrap();
                Bytes(value)
            }
            None => Bytes::of(SigningKey::from_bytes(&[self.number; 32]).sign(&message).to_bytes()),
        };
        let assertion =
            Assertion { authenticator_data: Bytes(authenticator_data), client_data: Bytes::of(client_data), value };
        Signature {
            statement,
            place: None,
            key: self.public(),
            rp_id: rp_id(ORIGIN).into(),
            origin: ORIGIN.into(),
            assertion,
        }
    }
}
