//! Fetches a page from the sites that an administrator has allowed, and from no other, not even by a redirect.

mod page;

use std::time::Duration;

use anyhow::{Context, Result, bail};
pub use page::Page;
use reqwest::{
    Response,
    header::{ACCEPT, CONTENT_TYPE, LOCATION},
};
use url::Url;

use crate::{integrations::http, settings, settings::RunbookSite};

const MAX_BYTES: usize = 2 << 20;
const MAX_REDIRECTS: usize = 5;
/// For the page and all the redirects that lead to it.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Runbooks {
    sites: Vec<(RunbookSite, reqwest::Client)>,
}

impl Runbooks {
    pub fn new(settings: &settings::Runbooks) -> Result<Self> {
        let with_client = |site: &RunbookSite| Ok((site.clone(), http::client(site.ca_file.as_deref())?));
        Ok(Self { sites: settings.allow.iter().map(with_client).collect::<Result<_>>()? })
    }

    pub fn allows(&self, link: &Url) -> bool {
        self.site_of(link).is_some()
    }

    /// Where several allow it, the one with the longest path has the credential.
    fn site_of(&self, link: &Url) -> Option<&(RunbookSite, reqwest::Client)> {
        self.sites.iter().filter(|(site, _)| site.allows(link)).max_by_key(|(site, _)| site.url.path().len())
    }

    pub async fn read(&self, link: &Url) -> Result<Page> {
        let fetched = tokio::time::timeout(PATIENCE, self.fetch(link.clone())).await.ok();
        let (is_html, body) = fetched
            .with_context(|| format!("The runbook's site did not answer within {} seconds", PATIENCE.as_secs()))??;
        let fragment = link.fragment().map(|name| percent_encoding::percent_decode_str(name).decode_utf8_lossy());
        let fragment = fragment.map(String::from).filter(|name| !name.is_empty());
        let convert = move || match is_html {
            true => Page::of_html(&body, fragment.as_deref()),
            false => Ok(Page::of_text(&body, fragment.as_deref())),
        };
        tokio::task::spawn_blocking(convert).await?
    }

    /// Whether the page is HTML, and its bytes.
    async fn fetch(&self, mut url: Url) -> Result<(bool, Vec<u8>)> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.get(&url).await?;
            let status = response.status();
            let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
            if let Some(location) = header(LOCATION).filter(|_| status.is_redirection()) {
                url = url.join(location).context("The runbook's site redirected to an address that is not one")?;
                continue;
            }
            if !status.is_success() {
                bail!("The runbook's site answered {status}");
            }
            let media_type = header(CONTENT_TYPE).and_then(|value| value.split(';').next()).unwrap_or_default();
            let is_html = match media_type.trim().to_lowercase().as_str() {
                "text/html" | "application/xhtml+xml" => true,
                other if other.starts_with("text/") => false,
                _ => bail!("The runbook is not HTML, Markdown or plain text"),
            };
            return Ok((is_html, http::read(response, MAX_BYTES).await.context("The runbook could not be read")?));
        }
        bail!("The runbook's site redirected more than {MAX_REDIRECTS} times")
    }

    /// Each address gets the credential of its own site, so a redirect carries none from one site to another.
    async fn get(&self, url: &Url) -> Result<Response> {
        let (site, client) = self
            .site_of(url)
            .context("The runbook's link leads outside runbooks.allow, perhaps to a page for signing in")?;
        let request = client.get(url.clone()).header(ACCEPT, "text/markdown, text/html;q=0.9, text/*;q=0.8");
        let RunbookSite { bearer_token, username, password, .. } = site;
        let request =
            http::Credentials { bearer_token, username, password, headers: &Default::default() }.apply(request)?;
        http::send(request).await.context("The runbook's site could not be reached")
    }

    /// Asks for the site's own address. That need not be a page, so only a refusal of the credential or a fault fails.
    pub async fn probe(&self, site: &RunbookSite) -> Result<()> {
        let status = self.get(&site.url).await?.status();
        if status.is_server_error() || status == reqwest::StatusCode::UNAUTHORIZED {
            bail!("it answered {status}");
        }
        Ok(())
    }
}
