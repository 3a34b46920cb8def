//! Who depends on whom. It widens what is looked at, and never what an action may target.

use std::collections::BTreeSet;

use super::Catalog;
use crate::model::alert::AlertKey;

impl Catalog {
    /// The services that alerted and all that they depend on, however indirectly, nearest first.
    pub fn downstream<'a>(&'a self, keys: &'a [AlertKey]) -> Vec<&'a str> {
        let mut found = self.blast_radius(keys);
        let mut seen: BTreeSet<_> = found.iter().copied().collect();
        let mut next = 0;
        while let Some(service) = found.get(next) {
            let dependencies = self.dependencies(service).iter().map(String::as_str);
            found.extend(dependencies.filter(|dependency| seen.insert(dependency)));
            next += 1;
        }
        found
    }

    /// As much of [`Self::downstream`] as one caller is told about. Whoever sees an incident sees its blast radius.
    pub fn readable<'a>(&'a self, keys: &'a [AlertKey], may_read: impl Fn(&str) -> bool) -> Vec<&'a str> {
        let radius = self.blast_radius(keys);
        self.downstream(keys).into_iter().filter(|service| radius.contains(service) || may_read(service)).collect()
    }

    /// [`Self::downstream`], and then whoever else calls any of those, since a caller can overload what it shares.
    pub fn related<'a>(&'a self, keys: &'a [AlertKey]) -> Vec<&'a str> {
        let mut related = self.downstream(keys);
        let called: BTreeSet<_> = related.iter().copied().collect();
        let is_caller = |name: &&str| {
            !called.contains(name) && self.dependencies(name).iter().any(|callee| called.contains(callee.as_str()))
        };
        related.extend(self.services.keys().map(String::as_str).filter(is_caller));
        related
    }

    /// Whether the one is the other, or depends on it however indirectly.
    pub fn reaches(&self, caller: &str, callee: &str) -> bool {
        self.downstream(&[AlertKey::new(caller, "", crate::model::alert::Labels::default())]).contains(&callee)
    }

    pub fn dependencies(&self, service: &str) -> &[String] {
        self.services.get(service).map_or(&[], |service| &service.dependencies)
    }
}
