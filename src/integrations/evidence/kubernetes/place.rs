//! Whether an incident is of the cluster that the settings name, and in which namespace. A healthy workload of the same
//! name in another cluster would be a convincing wrong answer, so doubt counts as no.

use crate::{
    model::{alert::Labels, environment::Environment},
    settings,
    settings::Namespace,
};

#[derive(Debug, thiserror::Error)]
pub enum Unplaced {
    #[error("This incident is of another {0} than the one that the Kubernetes settings name")]
    Elsewhere(&'static str),
    #[error("This incident names its {0}, and the settings do not say which one Kubernetes is. Set kubernetes.{0}")]
    Unstated(&'static str),
    #[error("This incident's namespace is not a name that Kubernetes allows")]
    BadNamespace,
}

pub fn namespace(settings: &settings::Kubernetes, scope: &Labels) -> Result<Namespace, Unplaced> {
    let cluster = scope.get("cluster");
    let namespace = scope.get("namespace");
    match (cluster, &settings.cluster) {
        (Some(theirs), Some(ours)) if !theirs.eq_ignore_ascii_case(ours) => return Err(Unplaced::Elsewhere("cluster")),
        (Some(_), None) => return Err(Unplaced::Unstated("cluster")),
        (Some(_), Some(_)) | (None, _) => {}
    }
    // Several environments can share a cluster, and then the cluster and the namespace together say which is meant.
    let is_exact = cluster.is_some() && namespace.is_some();
    match (scope.get("env"), &settings.env) {
        (Some(theirs), Some(ours)) if Environment::named(theirs) != Environment::named(ours) => {
            return Err(Unplaced::Elsewhere("env"));
        }
        (Some(_), None) if !is_exact => return Err(Unplaced::Unstated("env")),
        (Some(_) | None, _) => {}
    }
    match namespace {
        Some(name) => Namespace::try_from(name.to_owned()).map_err(|_| Unplaced::BadNamespace),
        None => Ok(settings.namespace.clone()),
    }
}
