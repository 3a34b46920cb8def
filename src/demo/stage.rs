//! The demo's people, tokens and catalogue.

use std::{path::PathBuf, time::Duration};

use anyhow::anyhow;
use authority::{
    Channel, IncidentId, MemoryId, PersonId, Role, TenantId, Timestamp, memory::Decision, tenant::TokenScope,
};
use serde::{Deserialize, Serialize};

use super::{Demo, checkout, history};
use crate::{
    Result, catalog,
    identity::administer,
    model::{files, random, text},
    settings::DEFAULT_TENANT,
    store::memory::memories,
    store::tenant::{
        invitations,
        invitations::{Invitation, Purpose},
        passkeys, people, tenants,
    },
    web::App,
    workflow::{
        Principal,
        memory::reviewing,
        submission::{Step, Submission},
        tenant,
        tenant::cataloguing,
    },
};

pub const OPERATOR: &str = "Demo operator";
const TOKEN_LIFE: Duration = Duration::from_secs(2 * 365 * 86_400);

/// Kept in a file, since the database holds only the hashes of these secrets.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stage {
    pub tenant: TenantId,
    pub operator: PersonId,
    pub reviewer: PersonId,
    pub agent_token: String,
    pub intake_token: String,
    operator_link: String,
    pub reviewer_link: String,
}

impl Stage {
    pub async fn acting_as(&self, app: &App, person: PersonId, role: Role) -> Result<Principal> {
        let person = people::get(&app.workflow.database.connect().await?, self.tenant, person).await?;
        Ok(Principal::person(&person, role, Channel::Console))
    }

    /// As its reviewer.
    pub async fn certify(&self, app: &App, memory: MemoryId, lesson: &str) -> Result<()> {
        let reviewer = self.acting_as(app, self.reviewer, Role::Reviewer).await?;
        let (db, mut submission) = (app.workflow.database.connect().await?, Submission::default());
        let (record, lesson) = (memories::get(&db, self.tenant, memory).await?, app.workflow.redact(lesson));
        reviewing::rule(&db, &mut submission, &reviewer, &record, record.memory.revision, Decision::CERTIFY, lesson)
            .await?;
        drop(db);
        submission.carry_out(&app.workflow, &reviewer).await.map(drop)
    }

    pub fn file(app: &App) -> PathBuf {
        app.workflow.settings.data_dir.join("demo-secrets.json")
    }

    pub fn read(app: &App) -> Result<Self> {
        Ok(serde_json::from_str(&files::read_text(&Self::file(app))?)?)
    }

    /// The tenant takes its name only once it is complete, so a start that was killed halfway is
    /// simply begun again.
    pub async fn set_up(demo: &Demo) -> Result<()> {
        let app = &demo.app;
        let tenant = tenants::provide(
            &app.workflow.database.connect().await?,
            &format!("unfinished-demo-{}", random::id::<TenantId>()),
        )
        .await?;
        let console = Principal::console(tenant);

        let mut submission = Submission::default();
        let operator =
            administer::add_person(&mut submission, OPERATOR, None, [Role::Operator, Role::Administrator].into())?;
        let reviewer = administer::add_person(&mut submission, "Demo reviewer", None, [Role::Reviewer].into())?;
        submission.carry_out(&app.workflow, &console).await?;
        let token = async |name, scope: TokenScope| {
            let mut submission = Submission::default();
            administer::issue_token(
                &app.workflow,
                &mut submission,
                name,
                scope.into(),
                Some(operator),
                (scope != TokenScope::Intake).then_some(TOKEN_LIFE),
            )?;
            Result::<_>::Ok(
                submission
                    .carry_out(&app.workflow, &console)
                    .await?
                    .issued
                    .map(|issued| issued.value)
                    .unwrap_or_default(),
            )
        };
        let (agent_token, intake_token) =
            (token("demo agent", TokenScope::Agent).await?, token("simulated alerts", TokenScope::Intake).await?);
        let stage = Self {
            tenant,
            operator,
            reviewer,
            agent_token,
            intake_token,
            operator_link: random::secret(),
            reviewer_link: random::secret(),
        };

        stage.apply_catalog(demo).await?;
        history::write(demo, &stage).await?;
        demo.checkout.fall_ill(app.workflow.clock.now())?;
        files::write_private(&Self::file(app), serde_json::to_vec(&stage)?)?;
        tenants::rename(&app.workflow.database.connect().await?, tenant, DEFAULT_TENANT).await
    }

    pub async fn resume(demo: &Demo) -> Result<Self> {
        let stage = Self::read(&demo.app)?;
        stage.apply_catalog(demo).await?;
        Ok(stage)
    }

    /// On another port the actions have other addresses, which rightly voids a waiting proposal.
    async fn apply_catalog(&self, demo: &Demo) -> Result<()> {
        let text =
            include_str!("catalog.yaml").replace("url: CHECKOUT", &format!("url: {}{}", demo.base, checkout::PATH));
        let catalog =
            catalog::parse(&[("catalog.yaml".into(), text)]).map_err(|problems| anyhow!(text::list(problems)))?;
        cataloguing::apply(&demo.app.workflow, &Principal::console(self.tenant), &catalog).await.map(drop)
    }

    /// How the operator and the reviewer get in.
    pub async fn entrances(&self, app: &App, incident: IncidentId) -> Result<(String, String)> {
        let operator = self.entrance(app, self.operator, &self.operator_link, "").await?;
        let reviewer = self.entrance(app, self.reviewer, &self.reviewer_link, "/review").await?;
        Ok((format!("{operator}?next=/incidents/{incident}"), reviewer))
    }

    async fn entrance(&self, app: &App, id: PersonId, link: &str, area: &str) -> Result<String> {
        let tx = app.workflow.database.begin().await?;
        let person = people::get(&tx, self.tenant, id).await?;
        if !app.workflow.settings.require_passkey {
            let invitation =
                Invitation { tenant: self.tenant, person: id, purpose: Purpose::SignIn, expires_at: Timestamp::MAX };
            invitations::replace(&tx, &invitation, link).await?;
            tx.commit().await?;
            return Ok(tenant::invitation_url(&app.workflow, &person, link));
        }
        if person.disabled || passkeys::is_enrolled(&tx, self.tenant, id).await? {
            return Ok(format!("{}{area}/sign-in", app.workflow.origin));
        }
        drop(tx);
        let submission = Submission::default().with(Step::Tenant(administer::invitation(&app.workflow, id, false)));
        Ok(submission
            .carry_out(&app.workflow, &Principal::console(self.tenant))
            .await?
            .issued
            .map(|issued| issued.value)
            .unwrap_or_default())
    }
}
