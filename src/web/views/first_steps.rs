//! What is left to set up, for the first page of a site that has had no incident yet.

use authority::{Role, TenantId, tenant::TokenScope};

use crate::{
    Result,
    db::Db,
    integrations::evidence::logs::Logs,
    store::tenant::{people, tenants, tokens},
    workflow::Workflow,
};

pub struct FirstStep {
    pub title: &'static str,
    pub how: &'static str,
    pub is_done: bool,
}

impl FirstStep {
    pub async fn all(workflow: &Workflow, db: &Db, tenant: TenantId) -> Result<Vec<Self>> {
        let (settings, now, name) = (&workflow.settings, workflow.clock.now(), tenants::name(db, tenant).await?);
        let (tokens, catalog) = (tokens::all(db, tenant).await?, workflow.catalog(db, tenant).await?);
        let has_token = |is_wanted: fn(TokenScope) -> bool| {
            tokens.iter().any(|it| is_wanted(it.reach.scope) && it.fault(now).is_none())
        };
        let step = |title, how, is_done| Self { title, how, is_done };
        Ok(vec![
            step(
                "Make a token for your alerts",
                "Under Tokens, make one with the scope intake.",
                has_token(|scope| scope == TokenScope::Intake),
            ),
            step(
                "Send a first alert",
                "Give Alertmanager a receiver with an intake token, and the address below.",
                false,
            ),
            step(
                "Connect Prometheus",
                "Set prometheus.url, so that fixes are measured.",
                settings.prometheus.is_some(),
            ),
            step("Connect your logs", "Set logs.files, logs.loki or logs.opensearch.", Logs::are_in(settings)),
            step(
                "Describe your services",
                "Write a catalogue, and run countersign catalog apply.",
                !catalog.services.is_empty(),
            ),
            step(
                "Allow a first action",
                "Add one to the catalogue, and run countersign catalog apply. Until then, every fix is carried out by hand.",
                !catalog.actions.is_empty(),
            ),
            step(
                "Add a model or an agent",
                "Set models and responders, or see Agents. People can run incidents without either.",
                settings.responders.is_some() || has_token(TokenScope::is_agents),
            ),
            step(
                "Say where to be told",
                "Add a channel under notify in the settings.",
                settings.notify.values().any(|channel| channel.tenant == name),
            ),
            step(
                "Invite a reviewer",
                "Invite one under People. Only a fix that a second person has certified is recommended again.",
                people::all(db, tenant).await?.iter().any(|person| person.holds(Role::Reviewer)),
            ),
        ])
    }
}
