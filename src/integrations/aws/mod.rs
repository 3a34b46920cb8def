//! What the KMS and S3 clients share.

mod kms;
mod s3;
mod sigv4;

use anyhow::{Context, Result};
use aws_config::{BehaviorVersion, Region, SdkConfig, retry::RetryConfig, timeout::TimeoutConfig};
use aws_sdk_s3::config::{Credentials, SharedHttpClient};
use aws_smithy_http_client::{
    Connector,
    proxy::ProxyConfig,
    tls::{Provider, rustls_provider::CryptoMode},
};

pub use self::{kms::KmsKey, s3::Bucket, sigv4::Signer};
use super::{http::PATIENCE, proxy::Proxies};
use crate::settings::Aws;

/// The outbox retries, so the SDK does not.
async fn configure(settings: &Aws) -> Result<SdkConfig> {
    let http = http_client(settings.endpoint.as_ref().map_or("https", |endpoint| endpoint.scheme()))?;
    let mut loader = aws_config::defaults(BehaviorVersion::latest())
        .http_client(http)
        .region(Region::new(settings.region.clone()))
        .retry_config(RetryConfig::disabled())
        .timeout_config(TimeoutConfig::builder().operation_timeout(PATIENCE).build());
    if let Some(endpoint) = &settings.endpoint {
        loader = loader.endpoint_url(endpoint.as_str().trim_end_matches('/'));
    }
    if let Some(id) = &settings.access_key_id {
        let secret = settings.secret_access_key.as_ref().context("access_key_id needs secret_access_key")?;
        loader = loader.credentials_provider(Credentials::new(id, secret.reveal()?, None, None, "settings"));
    }
    Ok(loader.load().await)
}

/// The SDK takes one proxy, so it gets the one for the scheme of its endpoint.
fn http_client(scheme: &str) -> Result<SharedHttpClient> {
    let proxies = Proxies::from_env()?;
    let proxy = match proxies.of_scheme(scheme) {
        Some(url) if scheme == "http" => ProxyConfig::http(url.as_str()).ok(),
        Some(url) => ProxyConfig::https(url.as_str()).ok(),
        None => Some(ProxyConfig::disabled()),
    };
    let proxy =
        proxy.context("AWS can be reached only through an http:// or https:// proxy")?.no_proxy(&proxies.exempt);
    Ok(aws_smithy_http_client::Builder::new().build_with_connector_fn(move |settings, components| {
        let mut builder = Connector::builder().proxy_config(proxy.clone());
        builder.set_connector_settings(settings.cloned());
        builder.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
        builder.tls_provider(Provider::Rustls(CryptoMode::Ring)).build()
    }))
}
