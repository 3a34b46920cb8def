//! What the workflow needs from the running server. None of it is authority, which is all in Postgres.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use authority::{IncidentId, TenantId};
use tokio::sync::Semaphore;

use serde_json::Value;

use crate::{
    Result,
    catalog::Catalog,
    db::{Database, Db},
    integrations::evidence::kubernetes,
    integrations::evidence::logs::Logs,
    integrations::evidence::{kubernetes::Kubernetes, mcp::McpServer, prometheus::Prometheus, runbooks::Runbooks},
    model::clock::Clock,
    model::text,
    monitoring::Metrics,
    redaction::{Redacted, Redactor},
    settings::Settings,
    store::tenant::catalogs,
};

pub struct Workflow {
    pub settings: Arc<Settings>,
    /// Where people open Countersign, with no slash at the end.
    pub origin: String,
    pub database: Database,
    pub clock: Clock,
    pub prometheus: Option<Prometheus>,
    pub logs: Logs,
    pub redactor: Arc<Redactor>,
    /// Places for the first looks that are asked for.
    pub(super) looks: Semaphore,
    pub kubernetes: Option<Kubernetes>,
    /// Outside MCP servers, by name.
    pub sources: BTreeMap<String, McpServer>,
    pub runbooks: Runbooks,
    pub metrics: Arc<Metrics>,
    /// Each tenant's catalogue as it was last read, with its revision.
    catalogs: Mutex<HashMap<TenantId, (i32, Arc<Catalog>)>>,
}

impl Workflow {
    pub fn new(settings: Arc<Settings>, database: Database, clock: Clock) -> anyhow::Result<Self> {
        Ok(Self {
            origin: settings.origin(),
            prometheus: settings.prometheus.as_ref().map(Prometheus::new).transpose()?,
            logs: Logs::new(&settings)?,
            redactor: Arc::new(Redactor::new(&settings.redaction.patterns, &settings.redaction.off)?),
            kubernetes: settings.kubernetes.as_ref().map(Kubernetes::new).transpose()?,
            sources: settings
                .sources
                .iter()
                .map(|(name, source)| Ok((name.clone(), McpServer::new(name, source)?)))
                .collect::<anyhow::Result<_>>()?,
            runbooks: Runbooks::new(&settings.runbooks)?,
            metrics: Arc::default(),
            looks: Semaphore::new(super::investigation::first_look::ASKED_AT_ONCE),
            catalogs: Mutex::default(),
            settings,
            database,
            clock,
        })
    }

    /// The current revision, or an empty catalogue. The database is always asked which revision that is.
    pub async fn catalog(&self, db: &Db, tenant: TenantId) -> Result<Arc<Catalog>> {
        let (known, cached) = self.catalogs.lock().expect("never poisoned").get(&tenant).cloned().unwrap_or_default();
        let Some(catalogs::Latest { revision, body: Some(body) }) = catalogs::latest(db, tenant, known).await? else {
            return Ok(cached);
        };
        let catalog = Arc::new(serde_json::from_str::<Catalog>(&body)?);
        self.catalogs.lock().expect("never poisoned").insert(tenant, (revision, catalog.clone()));
        Ok(catalog)
    }

    pub fn redact(&self, text: impl AsRef<str>) -> Redacted {
        self.redactor.clean(text)
    }

    /// For what an outside system answered. JSON is cleaned as a structure, where a member's name can give a secret away.
    /// It loses its indentation and, if it is an object of Kubernetes, its data and environment values.
    pub fn redact_answer(&self, answer: &str) -> Redacted {
        match serde_json::from_str::<Value>(answer) {
            Ok(mut json @ (Value::Object(_) | Value::Array(_) | Value::String(_))) => {
                kubernetes::leave_out_values(&mut json);
                self.redactor.clean_json(&mut json);
                Redacted::exact(json.to_string())
            }
            Ok(_) | Err(_) => self.redact(text::storable(answer.trim())),
        }
    }

    pub fn room_url(&self, incident: IncidentId) -> String {
        format!("{}/incidents/{incident}", self.origin)
    }
}
