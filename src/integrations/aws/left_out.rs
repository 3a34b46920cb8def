//! In a build without the feature `aws`, no client can exist, and settings that ask for one are refused.

use anyhow::{Result, bail};
use authority::Timestamp;
use ed25519_dalek::VerifyingKey;
use reqwest::Request;

use crate::settings::{Aws, SigV4};

const LEFT_OUT: &str = "This program was built without the feature `aws`. Build it with its default features";

pub enum KmsKey {}
pub enum Bucket {}
pub enum Signer {}

impl KmsKey {
    pub async fn new(_: &Aws) -> Result<Self> {
        bail!(LEFT_OUT)
    }

    pub async fn public_key(&self) -> Result<VerifyingKey> {
        match *self {}
    }

    pub async fn sign(&self, _: &[u8]) -> Result<Vec<u8>> {
        match *self {}
    }
}

impl Bucket {
    pub async fn new(_: &Aws) -> Result<Self> {
        bail!(LEFT_OUT)
    }

    pub async fn check_versioning(&self) -> Result<()> {
        match *self {}
    }

    pub async fn probe(&self, _: Timestamp) -> Result<()> {
        match *self {}
    }

    pub async fn read(&self, _: &str) -> Result<Option<Vec<u8>>> {
        match *self {}
    }

    pub async fn put_once(&self, _: &str, _: &[u8], _: Timestamp) -> Result<String> {
        match *self {}
    }
}

impl Signer {
    pub fn new(_: &SigV4) -> Result<Self> {
        bail!(LEFT_OUT)
    }

    pub async fn sign(&self, _: &mut Request) -> Result<()> {
        match *self {}
    }
}
