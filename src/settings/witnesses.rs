//! The witnesses that are asked to cosign a tenant's log.

use anyhow::{Result, ensure};
use authority::{log::Key, receipt::TrustedLog};
use serde::Deserialize;
use url::Url;

use super::Settings;

/// A bundle has room for a proof from each.
const MOST_WITNESSES: usize = 16;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Witness {
    /// Everything before `/add-checkpoint`.
    pub url: Url,
    pub key: Key,
    #[serde(default = "super::default_tenant")]
    pub tenant: String,
}

impl Settings {
    /// Each with its name in the settings.
    pub fn witnesses_of(&self, tenant: &str) -> impl Iterator<Item = (&String, &Witness)> {
        self.witnesses.iter().filter(move |(_, witness)| witness.tenant == tenant)
    }

    /// With a majority as the quorum, two histories cannot both have one unless a witness lies.
    pub fn trusted_log(&self, tenant: &str, names: Vec<String>) -> TrustedLog {
        let witnesses: Vec<_> = self.witnesses_of(tenant).map(|(_, witness)| witness.key.clone()).collect();
        TrustedLog { names, quorum: (witnesses.len() / 2 + 1).min(witnesses.len()) as u32, witnesses }
    }

    pub(super) fn check_witnesses(&self) -> Result<()> {
        for (name, Witness { url, tenant, .. }) in &self.witnesses {
            ensure!(
                matches!(url.scheme(), "http" | "https"),
                "witnesses.{name}.url must start with http:// or https://."
            );
            let log = self.trusted_log(tenant, Vec::new());
            ensure!(log.witnesses.len() <= MOST_WITNESSES, "A tenant has at most {MOST_WITNESSES} witnesses.");
            log.check().map_err(|fault| anyhow::anyhow!("In witnesses: {fault}."))?;
        }
        Ok(())
    }
}
