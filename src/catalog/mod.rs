//! The catalogue: a team's services, the checks that judge a fix, and the actions that may be
//! proposed. `docs/catalogue.md` describes its files.

mod action;
mod difference;
mod document;
pub mod drafting;
mod files;
mod graph;
mod links;
mod manifests;
mod numbers;
mod query;
mod request;
mod service;
mod template;
mod way_back;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};

pub use action::{Action, Parameter};
use authority::{Digest, incident::proposal::MANUAL_STEPS, ledger::canonical::Label};
pub use difference::Difference;
pub use files::{Problem, parse, read};
pub use request::{Poll, Request};
use serde::{Deserialize, Serialize};
pub use service::{Check, Service, Timing};
pub use template::{ANY_SCOPE, Bindings, labels_in};
pub use way_back::{Look, Read, Through, Undo};

use crate::model::runner;
use crate::{
    Code, Result,
    model::{
        alert::{AlertKey, Labels},
        text,
    },
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    pub services: BTreeMap<String, Service>,
    pub actions: BTreeMap<String, Action>,
}

/// An action as one incident may use it.
#[derive(Clone, Debug)]
pub struct Offer<'a> {
    pub name: &'a str,
    pub action: &'a Action,
    /// Never empty. The first is the default.
    pub targets: Vec<&'a str>,
}

/// A check or a query, as one incident may run it.
#[derive(Clone, Debug)]
pub struct NamedQuery<'a> {
    /// With its service in front, unless that is the incident's own.
    pub name: String,
    pub service: &'a str,
    pub description: &'a str,
    pub query: &'a str,
}

impl Catalog {
    /// An unlisted service has no checks, owners or dependencies, and the default timing.
    pub fn service(&self, name: &str) -> Service {
        self.services.get(name).cloned().unwrap_or_default()
    }

    pub fn teams(&self) -> BTreeSet<String> {
        self.services.values().flat_map(|service| &service.owners).cloned().collect()
    }

    /// A team's name is matched in any letter case, as it is for channels.
    pub fn services_of(&self, team: &str) -> Vec<String> {
        let owned =
            self.services.iter().filter(|(_, service)| service.owners.iter().any(|it| it.eq_ignore_ascii_case(team)));
        owned.map(|(name, _)| name.clone()).collect()
    }

    /// The services that an incident's actions may touch: those that alerted, and what they
    /// depend on directly. The incident's own comes first.
    pub fn blast_radius<'a>(&'a self, keys: &'a [AlertKey]) -> Vec<&'a str> {
        // Actions bind to the incident's own scope, so an alert from staging must not unlock production.
        let alerted = keys.iter().filter(|merged| merged.scope == keys[0].scope).map(|key| &key.service);
        let dependencies =
            alerted.clone().filter_map(|name| self.services.get(name)).flat_map(|service| &service.dependencies);
        let mut radius = Vec::new();
        for service in alerted.chain(dependencies) {
            if !radius.contains(&service.as_str()) {
                radius.push(service.as_str());
            }
        }
        radius
    }

    /// `keys` are the incident's, its own first.
    pub fn offers<'a>(&'a self, keys: &'a [AlertKey]) -> Vec<Offer<'a>> {
        let radius = self.blast_radius(keys);
        let in_scope = |action: &Action| keys.first().is_some_and(|own| action.applies_in(&own.scope));
        let offer = |(name, action): (&'a String, &'a Action)| {
            let targets: Vec<_> =
                radius.iter().copied().filter(|service| action.targets.iter().any(|t| t == service)).collect();
            (in_scope(action) && !targets.is_empty()).then_some(Offer { name, action, targets })
        };
        self.actions.iter().filter_map(offer).collect()
    }

    /// Those of the incident's services and their direct dependencies, and of each further dependency that `may_read`.
    pub fn queries<'a>(&'a self, keys: &'a [AlertKey], may_read: impl Fn(&str) -> bool) -> Vec<NamedQuery<'a>> {
        let mut all = Vec::new();
        let services = self.readable(keys, may_read).into_iter();
        for (service, entry) in services.filter_map(|name| Some((name, self.services.get(name)?))) {
            let checks =
                entry.checks.iter().map(|(name, check)| (name, check.title.as_ref().unwrap_or(name), &check.query));
            let queries = entry.queries.iter().map(|(name, query)| (name, &query.description, &query.query));
            all.extend(checks.chain(queries).map(|(name, description, query)| {
                let name = if service == keys[0].service { name.clone() } else { format!("{service}.{name}") };
                NamedQuery { name, service, description, query }
            }));
        }
        all
    }

    /// The action of this name and the service that it would act on, or a refusal that lists the choices.
    pub fn choose<'a>(
        &'a self,
        keys: &'a [AlertKey],
        name: &str,
        target: Option<&str>,
    ) -> Result<(&'a Action, &'a str)> {
        let offers = self.offers(keys);
        let Some(offer) = offers.iter().find(|offer| offer.name == name) else {
            let (code, fault) = match self.actions.contains_key(name) {
                true => (Code::OutsideBlastRadius, "does not act on this incident's services or scope"),
                false => (Code::UnknownAction, "is not in the catalogue"),
            };
            let names = text::list(offers.iter().map(|offer| offer.name).chain([MANUAL_STEPS]));
            return Err(code.because(format!("That action {fault}. Use one of: {names}.")));
        };
        let chosen = offer.targets.iter().find(|allowed| target.is_none_or(|target| target == **allowed));
        let outside = || {
            Code::OutsideBlastRadius.because(format!("Here {name} may target only: {}.", text::list(&offer.targets)))
        };
        Ok((offer.action, chosen.ok_or_else(outside)?))
    }

    /// Identifies an action together with all that would judge it on this alert.
    pub fn definition(&self, action: &str, key: &AlertKey) -> Digest {
        let service = self.service(&key.service);
        let checks: Vec<_> = service.checks_for(&key.alert).collect();
        let bytes =
            serde_json::to_vec(&(self.actions.get(action), checks, &service.recovery)).expect("its keys are strings");
        Digest::of_bytes(Label::Definition, &bytes)
    }

    /// Its definition for each alert that the service's checks name, and for any other.
    pub fn definitions(&self, action: &str, service: &str) -> BTreeSet<Digest> {
        let named = self.service(service).checks.into_values().flat_map(|check| check.alerts);
        let of_alert = |alert: String| self.definition(action, &AlertKey::new(service, &alert, Labels::default()));
        named.chain(["*".into()]).map(of_alert).collect()
    }
}

/// Names of actions, parameters and checks go into tool results and receipts as they are.
fn check_name(name: &str) -> Result<(), String> {
    ensure(runner::is_name(name), format!("the name {name:?} must be {}", runner::NAMING))
}

fn ensure(holds: bool, otherwise: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}
