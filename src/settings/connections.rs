//! How to reach the systems that Countersign depends on.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use anyhow::{Context, Result, ensure};
use authority::Role;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::model::files;

/// Where a secret is kept. Its value is read when it is needed, and is never stored or shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "Value")]
pub enum Secret {
    Env(String),
    File(PathBuf),
}

/// The commonest mistake is the value itself, and the error must not repeat it.
impl TryFrom<Value> for Secret {
    type Error = &'static str;

    fn try_from(written: Value) -> Result<Self, Self::Error> {
        match (written.as_object().map(|members| members.len()), written["env"].as_str(), written["file"].as_str()) {
            (Some(1), Some(name), _) => Ok(Self::Env(name.into())),
            (Some(1), _, Some(path)) => Ok(Self::File(path.into())),
            _ => Err("say where the secret is, by env and a variable's name or by file and a path, never its value"),
        }
    }
}

impl Secret {
    pub fn reveal(&self) -> Result<String> {
        let value = match self {
            Self::Env(name) => std::env::var(name).ok().with_context(|| format!("The variable {name} is not set"))?,
            Self::File(path) => files::read_text(path)?,
        };
        ensure!(!value.trim().is_empty(), "The {self} is empty");
        Ok(value.trim().to_owned())
    }
}

/// A dead man's switch: a service that raises the alarm when requests to its address stop.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Heartbeat {
    pub url: Secret,
    #[serde(default = "Heartbeat::usual_interval", with = "crate::settings::duration")]
    pub every: std::time::Duration,
}

impl Heartbeat {
    fn usual_interval() -> std::time::Duration {
        super::MINUTE
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Env(name) => write!(f, "secret in ${name}"),
            Self::File(path) => write!(f, "secret in {}", path.display()),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prometheus {
    pub url: Url,
    pub bearer_token: Option<Secret>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    /// Such as Mimir's `X-Scope-OrgID`.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    pub ca_file: Option<PathBuf>,
    pub sigv4: Option<SigV4>,
    /// How long after a moment the source has all of its samples. VictoriaMetrics is known to need 30 seconds.
    #[serde(default, with = "crate::settings::duration::optional")]
    pub delay: Option<std::time::Duration>,
    /// The labels that can name a series' service. The first one that names it is used.
    #[serde(default = "Prometheus::default_service_labels")]
    pub service_labels: Vec<String>,
}

/// For Amazon Managed Prometheus. Credentials come from the usual AWS chain unless both keys are given.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SigV4 {
    pub region: String,
    pub access_key_id: Option<String>,
    pub secret_access_key: Option<Secret>,
}

impl Prometheus {
    fn default_service_labels() -> Vec<String> {
        ["service", "service_name", "app", "app_kubernetes_io_name", "application", "job"].map(String::from).into()
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(matches!(self.url.scheme(), "http" | "https"), "prometheus.url must start with http:// or https://.");
        ensure!(self.password.is_none() || self.username.is_some(), "prometheus.password needs prometheus.username.");
        ensure!(
            !self.service_labels.is_empty() && self.service_labels.iter().all(|label| is_label(label)),
            "prometheus.service_labels must list names of labels, made of letters, digits and _."
        );
        let has_header = self.bearer_token.is_some() || self.username.is_some();
        ensure!(self.sigv4.is_none() || !has_header, "prometheus.sigv4 cannot go with a bearer_token or a username.");
        Ok(())
    }
}

fn is_label(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl From<Url> for Prometheus {
    fn from(url: Url) -> Self {
        Self {
            url,
            bearer_token: None,
            username: None,
            password: None,
            headers: BTreeMap::new(),
            ca_file: None,
            sigv4: None,
            delay: None,
            service_labels: Self::default_service_labels(),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    /// Compared letter for letter with what the provider calls itself.
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<Secret>,
    /// Asked for besides `openid`. With none, they are chosen by what the provider supports.
    pub scopes: Option<Vec<String>>,
    #[serde(default = "Oidc::default_groups_claim")]
    pub groups_claim: String,
    #[serde(default = "super::default_tenant")]
    pub tenant: String,
    /// The groups that hold each role.
    pub roles: BTreeMap<Role, Vec<String>>,
}

impl Oidc {
    fn default_groups_claim() -> String {
        "groups".into()
    }

    pub(super) fn check(&self) -> Result<()> {
        Url::parse(&self.issuer).context("oidc.issuer must be a URL")?;
        ensure!(
            !self.roles.is_empty() && self.roles.keys().all(|role| role.is_human()),
            "oidc.roles must list groups for operator, reviewer, auditor or administrator."
        );
        Ok(())
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Signing {
    /// `signing.key` in the data folder, if neither this nor `kms` is set.
    pub key_file: Option<PathBuf>,
    pub kms: Option<Aws>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Archive {
    /// `archive` in the data folder, if neither this nor `s3` is set.
    pub folder: Option<PathBuf>,
    pub s3: Option<Aws>,
    /// How long Object Lock holds a bundle, in a bucket that has it but no default of its own.
    #[serde(with = "crate::settings::duration::optional")]
    pub lock_for: Option<std::time::Duration>,
}

/// A KMS key or an S3 bucket. Credentials come from the usual AWS chain unless both keys are given.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Aws {
    /// The key's id, ARN or alias, or the bucket's name.
    pub name: String,
    pub region: String,
    pub endpoint: Option<Url>,
    pub access_key_id: Option<String>,
    pub secret_access_key: Option<Secret>,
}
