//! What every outgoing request shares: no redirects, no hidden retries, bounded time and size.

use std::{collections::BTreeMap, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use reqwest::{
    Certificate, Client, ClientBuilder, NoProxy, Proxy, RequestBuilder, Response, StatusCode, header::RETRY_AFTER,
    redirect, retry,
};
use tokio::{net::TcpStream, time::timeout};
use url::Url;

use super::{channels::Undelivered, proxy::Proxies};
use crate::settings::Secret;

pub const PATIENCE: Duration = Duration::from_secs(15);

/// With `ca_file`, only the authorities in it are trusted.
pub fn builder(ca_file: Option<&Path>) -> Result<ClientBuilder> {
    // It fails only if a provider is installed already.
    let _ = crate::model::tls::provider().install_default();
    let builder = Client::builder().user_agent(concat!("countersign/", env!("CARGO_PKG_VERSION")));
    let builder =
        builder.redirect(redirect::Policy::none()).retry(retry::never()).connect_timeout(Duration::from_secs(5));
    // The library for models compiles both in, and no other system has been tried with them.
    let builder = through_proxies(builder.http1_only().no_gzip())?;
    let Some(path) = ca_file else { return Ok(builder) };
    let certificates = Certificate::from_pem_bundle(crate::model::files::read_text(path)?.as_bytes())
        .ok()
        .filter(|found| !found.is_empty());
    Ok(builder.tls_certs_only(certificates.with_context(|| format!("{} holds no PEM certificate", path.display()))?))
}

fn through_proxies(builder: ClientBuilder) -> Result<ClientBuilder> {
    let Proxies { http, https, exempt } = Proxies::from_env()?;
    let mut builder = builder.no_proxy();
    for proxy in http.map(Proxy::http).into_iter().chain(https.map(Proxy::https)) {
        builder = builder.proxy(proxy.map_err(reqwest::Error::without_url)?.no_proxy(NoProxy::from_string(&exempt)));
    }
    Ok(builder)
}

pub fn client(ca_file: Option<&Path>) -> Result<Client> {
    Ok(builder(ca_file)?.timeout(PATIENCE).build()?)
}

/// How a request says who sends it.
pub struct Credentials<'a> {
    pub bearer_token: &'a Option<Secret>,
    pub username: &'a Option<String>,
    pub password: &'a Option<Secret>,
    pub headers: &'a BTreeMap<String, String>,
}

impl Credentials<'_> {
    pub fn apply(&self, mut request: RequestBuilder) -> Result<RequestBuilder> {
        if let Some(token) = self.bearer_token {
            request = request.bearer_auth(token.reveal()?);
        }
        if let Some(username) = self.username {
            request = request.basic_auth(username, self.password.as_ref().map(Secret::reveal).transpose()?);
        }
        Ok(self.headers.iter().fold(request, |request, (name, value)| request.header(name, value)))
    }
}

/// Sends it. An error leaves the URL out, because for Slack the URL is the secret.
pub async fn send(request: RequestBuilder) -> Result<Response> {
    Ok(request.send().await.map_err(reqwest::Error::without_url)?)
}

#[derive(Debug, thiserror::Error)]
#[error("its answer is larger than {0} bytes")]
pub struct TooLarge(usize);

pub async fn read(mut response: Response, limit: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        ensure!(body.len() + chunk.len() <= limit, TooLarge(limit));
        body.extend(chunk);
    }
    Ok(body)
}

pub async fn deliver(request: RequestBuilder) -> Result<(), Undelivered> {
    judge(&send(request).await?)
}

/// Only a 2xx counts. A 4xx is final, unless it asks for patience.
pub fn judge(response: &Response) -> Result<(), Undelivered> {
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let is_final =
        status.is_client_error() && !matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT);
    let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let retry_after = (!is_final).then(|| Duration::from_secs(asked.unwrap_or(0).min(3_600)));
    Err(Undelivered::new(format!("It answered {status}."), retry_after))
}

/// Only connects, because a request could run an action or send a message. Behind a proxy, it connects to that.
pub async fn reach(url: &Url) -> Result<()> {
    let proxies = Proxies::from_env()?;
    let url = proxies.between(url).unwrap_or(url);
    let address = format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    let connect = async { anyhow::Ok(timeout(Duration::from_secs(5), TcpStream::connect(&address)).await??) };
    connect.await.map(drop).with_context(|| format!("cannot connect to {address}"))
}
