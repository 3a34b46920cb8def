//! Whose metrics, logs and workloads a caller may read. The sources belong to the whole installation and answer
//! whatever the application asks, so it is here that a tenant or a token is kept to its own services.

use std::collections::BTreeSet;

use crate::{
    Code, Result,
    model::text,
    settings::{Settings, Watched},
    store::{
        investigation::evidence::About,
        tenant::{tenants::Tenancy, tokens::Reach},
    },
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sight {
    Everything,
    Only(BTreeSet<String>),
}

impl Sight {
    /// The only tenant of an installation sees everything. Where there are several, any of them could raise an alert
    /// that names another's service, so each sees only what the settings give it.
    pub fn of_tenant(settings: &Settings, tenancy: &Tenancy) -> Self {
        match settings.tenants.get(&tenancy.tenant_name).and_then(|tenant| tenant.services.as_ref()) {
            Some(Watched::All) => Self::Everything,
            Some(Watched::Listed(services)) => Self::Only(services.clone()),
            None if tenancy.is_alone => Self::Everything,
            None => Self::Only(BTreeSet::new()),
        }
    }

    pub fn of_token(reach: &Reach) -> Self {
        if reach.services.is_empty() { Self::Everything } else { Self::Only(reach.services.iter().cloned().collect()) }
    }

    /// A token narrows what its tenant sees, and never widens it.
    pub fn of(settings: &Settings, tenancy: &Tenancy, reach: &Reach) -> Self {
        let tenants = Self::of_tenant(settings, tenancy);
        match Self::of_token(reach) {
            Self::Everything => tenants,
            Self::Only(services) => Self::Only(services.into_iter().filter(|service| tenants.sees(service)).collect()),
        }
    }

    pub fn sees(&self, service: &str) -> bool {
        match self {
            Self::Everything => true,
            Self::Only(services) => services.contains(service),
        }
    }

    pub fn must_see(&self, service: &str) -> Result<()> {
        match self {
            Self::Only(services) if !services.contains(service) => Err(Code::Forbidden
                .because(format!("You may read only these services: {}.", text::clip(&text::list(services), 400)))),
            Self::Everything | Self::Only(_) => Ok(()),
        }
    }

    /// Whether evidence that someone else collected may be shown to this caller.
    pub fn covers(&self, about: &About) -> bool {
        match about {
            About::Incident => true,
            About::Services(services) => services.iter().all(|service| self.sees(service)),
            About::Anything => *self == Self::Everything,
        }
    }

    /// Why a tool that reads a service of the caller's choice is withheld, if it is.
    pub fn why_blind(&self) -> Option<&'static str> {
        matches!(self, Self::Only(services) if services.is_empty())
            .then_some("The settings give this tenant no services to read.")
    }
}
