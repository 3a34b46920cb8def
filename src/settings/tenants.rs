//! What each tenant may use of what all tenants share: the sources of evidence, and the server's secrets.

use std::{collections::BTreeSet, path::PathBuf};

use serde::Deserialize;
use url::Url;

use super::Secret;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tenant {
    pub services: Option<Watched>,
    /// Those that the actions of a submitted catalogue may call.
    #[serde(default)]
    pub hosts: Vec<Host>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Host {
    /// Only its scheme, host and port count.
    pub url: Url,
    /// Those that may be sent there.
    #[serde(default)]
    pub secrets: Vec<Secret>,
    pub ca_file: Option<PathBuf>,
}

/// Written as a list of names, or as `["*"]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "BTreeSet<String>")]
pub enum Watched {
    All,
    Listed(BTreeSet<String>),
}

impl TryFrom<BTreeSet<String>> for Watched {
    type Error = &'static str;

    fn try_from(names: BTreeSet<String>) -> Result<Self, Self::Error> {
        match names.iter().find(|name| name.contains('*')) {
            None => Ok(Self::Listed(names)),
            Some(name) if name == "*" && names.len() == 1 => Ok(Self::All),
            Some(_) => Err(r#"list each service by its whole name, or write ["*"] for all of them"#),
        }
    }
}
