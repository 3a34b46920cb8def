//! A running site, the people who use it, and the outside systems that it talks to.

mod authenticator;
mod contract;
mod http;
mod member;
mod outside;
mod postgres;
mod provider;
mod stand_in;
mod story;

use std::{path::Path, sync::Arc, time::Duration};

pub use authenticator::Authenticator;
use authority::{Role, TenantId, tenant::TokenScope};
pub use contract::must_fit;
use countersign::{
    catalog,
    identity::administer,
    model::clock::Clock,
    server,
    server::{Backend, Server},
    settings::Settings,
    store::tenant::{tenants, tokens::Reach},
    web,
    web::App,
    workflow::{Principal, Workflow, submission::Submission, tenant::cataloguing},
};
pub use http::{Caller, Reply};
pub use member::Member;
pub use outside::{Metrics, Outside, Target};
pub use postgres::{POSTGRES, connect};
pub use provider::Provider;
pub use stand_in::{Asked, StandIn};
pub use story::{alert, alert_in, firing, resolved};

pub const MINUTE: Duration = Duration::from_secs(60);
pub const DAY: Duration = Duration::from_secs(86_400);
/// Holds for a job that is due at the site's time `now`, or under way.
const BUSY: &str = "(due_at <= now or is_running)";

pub const CATALOG: &str = r#"
services:
  checkout:
    owners: [payments]
    dependencies: [inventory]
    recovery: { settle: 1m, window: 2m, step: 30s }
    checks:
      latency: { alerts: [HighLatency], query: 'latency{service="{{service}}"}', below: 0.5 }
  inventory: {}
  billing: {}
actions:
  throttle:
    description: Lower the limit.
    targets: [checkout, inventory, billing]
    risk: low
    params: { limit: { type: integer, min: 1, max: 256 } }
    request: { method: POST, url: "OUTSIDE/act/{{target}}", body: { limit: "{{params.limit}}" }, timeout: 60s }
  restart:
    description: Restart it.
    targets: [checkout]
    risk: medium
    cooldown: 1h
    request: { method: POST, url: OUTSIDE/act/restart }
  drain:
    description: Drain a zone.
    targets: [checkout]
    risk: high
    approvers: 2
    params: { zone: { type: text, max_length: 40 } }
    request: { method: POST, url: "OUTSIDE/act/{{params.zone}}" }
  fail_over: { description: By hand., targets: [checkout], risk: high, manual: Promote the standby. }
  refund: { description: Not checkout's., targets: [billing], risk: low, manual: Refund. }
"#;

pub struct Site {
    pub app: App,
    pub workflow: Arc<Workflow>,
    pub outside: Outside,
    pub tenant: TenantId,
    pub agent: Caller,
    pub intake: Caller,
    pub operator: Member,
    pub reviewer: Member,
    pub server: Option<Server>,
    _folder: Option<tempfile::TempDir>,
}

pub async fn fresh_settings(folder: &Path) -> Settings {
    let database = postgres::fresh_database().await;
    let mut settings = Settings {
        data_dir: folder.into(),
        database_url: Some(POSTGRES.runtime_url(&database)),
        migration_database_url: Some(POSTGRES.owner_url(&database)),
        // Each caller then has an address of its own, and none meets another's rate limit.
        behind_proxy: true,
        ..Settings::default()
    };
    settings.memory.embeddings = false;
    settings.memory.converter = Some(env!("CARGO_BIN_EXE_countersign").into());
    settings
}

pub async fn serve(mut settings: Settings) -> (App, Server) {
    settings.port = 0;
    let listener = server::listen(&mut settings).await.unwrap();
    let app = Backend::start(settings).await.unwrap().app;
    (app.clone(), Server::start(&app, listener, web::routes()).await.unwrap())
}

impl Site {
    pub async fn start() -> Self {
        Self::start_with(|_, _| {}).await
    }

    pub async fn start_with(adjust: impl FnOnce(&mut Settings, &Outside)) -> Self {
        let (folder, outside) = (tempfile::tempdir().unwrap(), Outside::start().await);
        let mut settings = fresh_settings(folder.path()).await;
        settings.prometheus = Some(outside.url.parse::<url::Url>().unwrap().into());
        // Tests count the queries that the stand-in gets.
        settings.first_look = false;
        adjust(&mut settings, &outside);
        let (app, server) = serve(settings).await;
        outside.world().clock = app.workflow.clock.clone();
        Self { server: Some(server), _folder: Some(folder), ..Self::settle(app, outside, "default").await }
    }

    /// With a webhook channel that takes every notice.
    pub async fn start_listening() -> Self {
        Self::start_with(|settings, outside| outside.add_channel("all", &serde_json::json!({}), settings)).await
    }

    /// Stops the server, lets `meanwhile` happen, and starts another on the same data.
    pub async fn restart(&mut self, meanwhile: impl AsyncFnOnce(&Self)) {
        self.server.take().unwrap().stop().await;
        meanwhile(self).await;
        let (app, server) = serve((*self.workflow.settings).clone()).await;
        self.move_to(app, server).await;
    }

    /// Goes on with another server on the same data.
    pub async fn move_to(&mut self, app: App, server: Server) {
        app.workflow.clock.set(self.workflow.clock.now());
        self.outside.world().clock = app.workflow.clock.clone();
        (self.agent, self.intake) = (self.agent.at(&app), self.intake.at(&app));
        (self.operator, self.reviewer) = (self.operator.moved_to(&app).await, self.reviewer.moved_to(&app).await);
        (self.workflow, self.app, self.server) = (app.workflow.clone(), app, Some(server));
    }

    /// The tables in which `text` stands.
    pub async fn tables_holding(&self, text: &str) -> Vec<String> {
        let (sql, mut found) = (self.sql().await, Vec::new());
        for table in sql.query("select tablename::text from pg_tables where schemaname = 'public'", &[]).await.unwrap()
        {
            let table: String = table.get(0);
            let holds = format!("select from {table} t where strpos(t::text, $1) + strpos(t::text, $2) > 0");
            if !sql.query(&holds, &[&text, &hex::encode(text)]).await.unwrap().is_empty() {
                found.push(table);
            }
        }
        found
    }

    /// Another tenant on the same server.
    pub async fn neighbour(&self) -> Self {
        Self::settle(self.app.clone(), self.outside.clone(), "neighbour").await
    }

    async fn settle(app: App, outside: Outside, name: &str) -> Self {
        let tenant = tenants::provide(&app.workflow.database.connect().await.unwrap(), name).await.unwrap();
        let operator = Member::enrol(&app, tenant, "Operator", &[Role::Operator]).await;
        let reviewer = Member::enrol(&app, tenant, "Reviewer", &[Role::Reviewer]).await;
        let (agent, intake) =
            (token(&app, &operator, TokenScope::Agent).await, token(&app, &operator, TokenScope::Intake).await);
        let site = Self {
            workflow: app.workflow.clone(),
            app,
            outside,
            tenant,
            agent,
            intake,
            operator,
            reviewer,
            server: None,
            _folder: None,
        };
        site.apply_catalog(CATALOG).await;
        site
    }

    pub async fn member(&self, name: &str, roles: &[Role]) -> Member {
        Member::enrol(&self.app, self.tenant, name, roles).await
    }

    /// The secret of a new intake token with this name.
    pub async fn auditor(&self) -> Caller {
        token(&self.app, &self.operator, authority::tenant::TokenScope::Auditor).await
    }

    pub async fn intake_token(&self, name: &str) -> String {
        let mut submission = Submission::default();
        administer::issue_token(&self.workflow, &mut submission, name, TokenScope::Intake.into(), None, None).unwrap();
        submission.carry_out(&self.workflow, &Principal::console(self.tenant)).await.unwrap().issued.unwrap().value
    }

    pub async fn apply_catalog(&self, yaml: &str) {
        let catalog = catalog::parse(&[("test.yaml".into(), yaml.replace("OUTSIDE", &self.outside.url))]).unwrap();
        cataloguing::apply(&self.workflow, &Principal::console(self.tenant), &catalog).await.unwrap();
    }

    /// Direct SQL, as the role that serves requests.
    pub async fn sql(&self) -> tokio_postgres::Client {
        connect(self.workflow.settings.database_url.as_ref().unwrap()).await
    }

    pub async fn sql_as_owner(&self) -> tokio_postgres::Client {
        connect(self.workflow.settings.migration_database_url.as_ref().unwrap()).await
    }

    /// Returns once no job is due or under way.
    pub async fn drain_jobs(&self) {
        // A first page, and the first summary of a flood, wait a moment for the rest of their burst.
        self.until_no_job(&format!("{BUSY} or (lane = 'grouping' and due_at <= now + interval '2 seconds')")).await;
    }

    /// Moves the clock between jobs. One that spanned the jump would read the world before it and plan its next turn
    /// after it, and so leave a stale reading that real time never would.
    pub async fn wait(&self, length: Duration) {
        self.until_no_job(BUSY).await;
        self.workflow.clock.advance(length);
        self.drain_jobs().await;
    }

    /// A receipt that a later one overtakes is never issued. People take long enough for that to be rare, and tests do not.
    async fn await_receipts(&self) {
        self.until_no_job(&format!("lane = 'signing' and {BUSY}")).await;
    }

    async fn until_no_job(&self, condition: &str) {
        let sql = self.sql().await;
        until("the jobs", async || (!self.has_job(&sql, condition).await).then_some(())).await;
    }

    /// `now` is read inside the query. A job can end, and queue the next, while the query is on its way.
    async fn has_job(&self, sql: &tokio_postgres::Client, condition: &str) -> bool {
        let now = "select $1::timestamptz + (clock_timestamp() - $2::timestamptz) as now";
        let (real, own) = (Clock::default().now(), self.workflow.clock.now());
        !sql.query(&format!("select from jobs, ({now}) site where {condition}"), &[&own, &real])
            .await
            .unwrap()
            .is_empty()
    }
}

pub async fn token(app: &App, owner: &Member, reach: impl Into<Reach>) -> Caller {
    let (reach, mut submission) = (reach.into(), Submission::default());
    administer::issue_token(
        &app.workflow,
        &mut submission,
        reach.scope.as_str(),
        reach,
        Some(owner.id),
        Some(400 * DAY),
    )
    .unwrap();
    Caller::bearing(
        app,
        &submission.carry_out(&app.workflow, &Principal::console(owner.tenant)).await.unwrap().issued.unwrap().value,
    )
}

/// The limit is there to end a hang, not to measure speed.
pub async fn until<T>(what: &str, probe: impl AsyncFn() -> Option<T>) -> T {
    let found = async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    tokio::time::timeout(2 * MINUTE, found).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}
