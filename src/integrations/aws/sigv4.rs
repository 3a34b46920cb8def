//! Signs requests to Amazon Managed Prometheus.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use aws_credential_types::{Credentials, provider::ProvideCredentials};
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4,
};
use reqwest::{Request, header::HeaderName};
use tokio::sync::Mutex;

use crate::settings::{Aws, SigV4};

/// Credentials are fetched anew this long before they expire.
const RENEW_BEFORE: Duration = Duration::from_secs(300);

pub struct Signer {
    settings: Aws,
    credentials: Mutex<Option<Credentials>>,
}

impl Signer {
    pub fn new(settings: &SigV4) -> Result<Self> {
        let SigV4 { region, access_key_id, secret_access_key } = settings.clone();
        let settings = Aws { name: String::new(), region, endpoint: None, access_key_id, secret_access_key };
        Ok(Self { settings, credentials: Mutex::default() })
    }

    pub async fn sign(&self, request: &mut Request) -> Result<()> {
        #[expect(
            clippy::disallowed_methods,
            reason = "AWS compares it with its own clock, which nothing here can move"
        )]
        let now = SystemTime::now();
        let identity = self.credentials(now).await?.into();
        let params = v4::SigningParams::builder().identity(&identity).region(&self.settings.region).name("aps");
        let params = params.time(now).settings(SigningSettings::default()).build()?.into();
        let headers = request.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let body = SignableBody::Bytes(request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default());
        let signable = SignableRequest::new(request.method().as_str(), request.url().as_str(), headers, body)?;
        let (instructions, _) = sign(signable, &params)?.into_parts();
        for (name, value) in instructions.headers() {
            request.headers_mut().insert(HeaderName::try_from(name)?, value.parse()?);
        }
        Ok(())
    }

    async fn credentials(&self, now: SystemTime) -> Result<Credentials> {
        let mut kept = self.credentials.lock().await;
        if let Some(good) = kept.as_ref().filter(|kept| kept.expiry().is_some_and(|end| end > now + RENEW_BEFORE)) {
            return Ok(good.clone());
        }
        let provider =
            super::configure(&self.settings).await?.credentials_provider().context("AWS has no credentials")?;
        let fresh =
            provider.provide_credentials().await.context("No AWS credentials were found for prometheus.sigv4")?;
        Ok(kept.insert(fresh).clone())
    }
}
