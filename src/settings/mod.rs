//! The settings file. Flags and `COUNTERSIGN_*` variables override it; see `docs/settings.md`.

mod any_case;
mod connections;
pub mod duration;
mod file;
mod hours;
mod intake;
mod kubernetes;
pub mod logs;
mod models;
mod notify;
mod push;
pub mod responders;
mod runbooks;
mod sources;
mod tenants;
mod witnesses;

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
pub use connections::{Archive, Aws, Heartbeat, Oidc, Prometheus, Secret, SigV4, Signing};
pub use hours::Hours;
pub use intake::{Intake, OwnLabels, Severities};
pub use kubernetes::{Kubernetes, Namespace};
pub use models::{Api, Model};
pub use notify::{Channel, Destination, Email, Flood, Groups, PagerDuty, Slack, SlackApp, Teams, Webhook};
pub use push::Push;
pub use runbooks::{RunbookSite, Runbooks};
use serde::Deserialize;
pub use sources::{Pin, ToolSource};
pub use tenants::{Host, Tenant, Watched};
use url::Url;
pub use witnesses::Witness;

pub const DEFAULT_TENANT: &str = "default";
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub listen: IpAddr,
    pub port: u16,
    /// Where people open Countersign. Passkeys are bound to its host.
    pub public_url: Option<Url>,
    /// Believe the last address in `X-Forwarded-For`.
    pub behind_proxy: bool,
    pub data_dir: PathBuf,
    pub database_url: Option<String>,
    pub migration_database_url: Option<String>,
    pub database_ca_file: Option<PathBuf>,
    pub require_passkey: bool,
    pub origin_trial_token: Option<String>,
    /// Signs the requests of actions, as Standard Webhooks.
    pub action_secret: Option<Secret>,
    /// How long a finished incident keeps its text and activity. For ever, if not set.
    #[serde(with = "crate::settings::duration::optional")]
    pub retention: Option<Duration>,
    /// With one, `/metrics` asks for it as a bearer token.
    pub metrics_token: Option<Secret>,
    pub heartbeat: Option<Heartbeat>,
    pub intake: Intake,
    pub groups: Groups,
    pub flood: Flood,
    pub redaction: Redaction,
    pub deadlines: Deadlines,
    pub hours: Hours,
    pub memory: Memory,
    pub prometheus: Option<Prometheus>,
    pub logs: logs::Logs,
    pub tenants: BTreeMap<String, Tenant>,
    pub kubernetes: Option<Kubernetes>,
    pub sources: BTreeMap<String, ToolSource>,
    pub runbooks: Runbooks,
    /// Rank the suspects of each incident as it opens, and not only on request.
    pub first_look: bool,
    pub models: BTreeMap<String, Model>,
    pub responders: Option<responders::Responders>,
    pub oidc: Option<Oidc>,
    pub signing: Signing,
    pub archive: Archive,
    pub witnesses: BTreeMap<String, Witness>,
    pub notify: BTreeMap<String, Channel>,
    pub push: Push,
    /// Pages say so, and show the demo's buttons. Nothing else depends on it.
    #[serde(skip)]
    pub is_demo: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Deadlines {
    #[serde(with = "crate::settings::duration")]
    pub approval: Duration,
    #[serde(with = "crate::settings::duration")]
    pub escalation: Duration,
    /// How long "I'm on it" holds escalation back.
    #[serde(with = "crate::settings::duration")]
    pub claim: Duration,
    #[serde(with = "crate::settings::duration")]
    pub assessment: Duration,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Memory {
    /// With `false`, only words are matched and nothing is downloaded.
    pub embeddings: bool,
    /// A folder that already holds the model.
    pub model_dir: Option<PathBuf>,
    pub hub_url: Url,
    /// The `countersign` program that converts files, for a server that runs inside another.
    #[serde(skip)]
    pub converter: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Redaction {
    /// A team's own regular expressions, each under its label.
    pub patterns: BTreeMap<String, String>,
    /// The labels of built-in patterns to switch off.
    pub off: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: Ipv4Addr::LOCALHOST.into(),
            port: 8750,
            public_url: None,
            behind_proxy: false,
            data_dir: ".countersign".into(),
            database_url: None,
            migration_database_url: None,
            database_ca_file: None,
            require_passkey: true,
            origin_trial_token: None,
            action_secret: None,
            retention: None,
            metrics_token: None,
            heartbeat: None,
            intake: Intake::default(),
            groups: Groups::default(),
            flood: Flood::default(),
            redaction: Redaction::default(),
            deadlines: Deadlines::default(),
            hours: Hours::default(),
            memory: Memory::default(),
            prometheus: None,
            logs: logs::Logs::default(),
            tenants: BTreeMap::new(),
            kubernetes: None,
            sources: BTreeMap::new(),
            runbooks: Runbooks::default(),
            first_look: true,
            models: BTreeMap::new(),
            responders: None,
            oidc: None,
            signing: Signing::default(),
            archive: Archive::default(),
            witnesses: BTreeMap::new(),
            notify: BTreeMap::new(),
            push: Push::default(),
            is_demo: false,
        }
    }
}

impl Default for Deadlines {
    fn default() -> Self {
        Self { approval: 30 * MINUTE, escalation: 5 * MINUTE, claim: 15 * MINUTE, assessment: 10 * MINUTE }
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            embeddings: cfg!(feature = "embeddings"),
            model_dir: None,
            converter: None,
            hub_url: "https://huggingface.co".parse().expect("it is a URL"),
        }
    }
}

impl Settings {
    pub fn read(path: &Path) -> Result<Self> {
        file::read(path)
    }

    /// What no single value's type can say.
    pub fn check(&self) -> Result<()> {
        if let Some(url) = &self.public_url {
            let is_local = url.domain().is_some_and(|host| host == "localhost" || host.ends_with(".localhost"));
            ensure!(
                url.domain().is_some() && (url.scheme() == "https" || (url.scheme() == "http" && is_local)),
                "public_url must be https with a host name, or http://localhost: passkeys and WebMCP work nowhere else."
            );
            ensure!(
                url.as_str() == format!("{}/", url.origin().ascii_serialization()),
                "public_url must be a bare origin, such as https://countersign.example.com, with no path."
            );
        }
        ensure!(
            self.migration_database_url.is_none() || self.database_url.is_some(),
            "migration_database_url needs a database_url for the role that serves requests."
        );
        ensure!(
            self.intake.ignore.iter().all(|rule| !rule.is_empty()),
            "An empty intake.ignore rule would drop every alert. Give it a label."
        );
        self.intake.check_spellings()?;
        let Deadlines { approval, escalation, assessment, .. } = self.deadlines;
        ensure!(
            [approval, escalation, assessment, self.intake.stale_after].iter().all(|span| !span.is_zero()),
            "Deadlines and intake.stale_after must be longer than zero."
        );
        ensure!(
            self.retention.is_none_or(|span| span >= 24 * 60 * MINUTE),
            "retention must be at least a day, such as \"90d\"."
        );
        ensure!(
            self.signing.key_file.is_none() || self.signing.kms.is_none(),
            "Set signing.key_file or signing.kms, not both: a key service has no fallback."
        );
        ensure!(
            self.archive.folder.is_none() || self.archive.s3.is_none(),
            "Set archive.folder or archive.s3, not both."
        );
        ensure!(
            escalation < approval,
            "deadlines.escalation must be shorter than deadlines.approval, or nothing would escalate."
        );
        ensure!(
            self.intake.grafana_timestamp_header.is_none() || self.intake.grafana_secret.is_some(),
            "intake.grafana_timestamp_header needs intake.grafana_secret."
        );
        ensure!(
            self.flood.openings > 0 && (Duration::from_secs(1)..=60 * MINUTE).contains(&self.flood.within),
            "flood.openings must be at least 1, and flood.within from a second to an hour."
        );
        for (name, channel) in &self.notify {
            channel.check().with_context(|| format!("In notify.{name}"))?;
        }
        for (name, source) in &self.sources {
            source.check(name).with_context(|| format!("In sources.{name}"))?;
        }
        for (name, model) in &self.models {
            model.check().with_context(|| format!("In models.{name}"))?;
        }
        if let Some(responders) = &self.responders {
            responders.check(&self.models).context("In responders")?;
        }
        self.kubernetes.as_ref().map_or(Ok(()), Kubernetes::check)?;
        self.runbooks.check()?;
        self.hours.check()?;
        ensure!(
            self.heartbeat.as_ref().is_none_or(|heartbeat| heartbeat.every >= Duration::from_secs(1)),
            "heartbeat.every must be at least a second."
        );
        for Host { url, .. } in self.tenants.values().flat_map(|tenant| &tenant.hosts) {
            ensure!(
                url.as_str() == format!("{}/", url.origin().ascii_serialization()),
                "A tenant's host is allowed as a whole, so its url must have no path, as in https://deploy.example.com."
            );
        }
        self.check_witnesses()?;

        self.logs.check()?;
        self.prometheus.as_ref().map_or(Ok(()), Prometheus::check)?;
        self.oidc.as_ref().map_or(Ok(()), Oidc::check)
    }

    /// Scheme, host and port, with no slash at the end.
    pub fn origin(&self) -> String {
        match &self.public_url {
            Some(url) => url.origin().ascii_serialization(),
            None => format!("http://localhost:{}", self.port),
        }
    }

    /// Whether there is a database to look into, or only a folder in which a server could make one.
    pub fn has_data(&self) -> bool {
        self.database_url.is_some() || self.data_dir.join("postgres").exists()
    }

    pub fn action_secret_file(&self) -> PathBuf {
        self.data_dir.join("action.secret")
    }

    /// Signs the requests of actions.
    pub fn action_secret(&self) -> Result<String> {
        self.action_secret.clone().unwrap_or(Secret::File(self.action_secret_file())).reveal()
    }

    pub fn is_https(&self) -> bool {
        self.public_url.as_ref().is_some_and(|url| url.scheme() == "https")
    }
}

fn default_tenant() -> String {
    DEFAULT_TENANT.into()
}
