//! `countersign demo`: the real server, with simulated services to look after.

mod agent;
pub mod captured;
mod checkout;
mod drill;
mod fault;
mod history;
mod metrics;
mod pricing;
mod stage;

use std::{fs, net::SocketAddr, time::Duration};

use anyhow::{Context, ensure};
use authority::{IncidentId, MemoryId, TenantId};
use axum::{extract::State, http::HeaderMap};
use serde_json::{Value, json};
use tokio::{net::TcpListener, time::sleep};

use self::{
    checkout::{Checkout, TODAY},
    drill::Drill,
    metrics::Series,
    pricing::Pricing,
    stage::Stage,
};
use crate::{
    Code, Result,
    integrations::http,
    model::files,
    receipts::keys,
    server,
    server::{Backend, Server},
    settings::{
        DEFAULT_TENANT, Prometheus, Settings,
        responders::{Responders, Start},
    },
    store::{incident::listing, tenant::tenants},
    web,
    web::{Answer, App, Fields, Operator, Path, RawBody, Routes},
};

const READY_FILE: &str = "demo.json";

#[derive(Clone)]
struct Demo {
    app: App,
    /// Where this server reaches itself.
    base: String,
    checkout: Checkout,
    pricing: Pricing,
    drill: Drill,
}

/// Runs until `stop` completes.
pub async fn run(mut settings: Settings, listener: TcpListener, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
    let base = own_address(listener.local_addr()?);
    settings.is_demo = true;
    settings.prometheus.get_or_insert(simulated_metrics(&base)?);
    if !settings.logs.is_set() {
        settings.logs.files = Some(drill::log_files(&settings.data_dir)?);
    }

    settings.responders = Some(responders(&settings));

    let backend = Backend::start(settings).await?;
    let ready_file = backend.app.workflow.settings.data_dir.join(READY_FILE);
    // One that a killed demo left behind would say that this one is ready.
    let _ = fs::remove_file(&ready_file);
    let outcome = serve(&backend.app, base, listener, stop).await;
    let _ = fs::remove_file(&ready_file);
    backend.stop().await;
    outcome
}

/// They wait to be called, so that the first incident is left to the visitor's own agent.
fn responders(settings: &Settings) -> Responders {
    let chosen = settings.responders.clone().unwrap_or_else(|| match settings.models.keys().next() {
        Some(model) => Responders::new(model, ""),
        None => Responders { recording: Some(include_str!("responders.json").into()), ..Responders::new("", "") },
    });
    Responders { owner: stage::OPERATOR.into(), tenant: DEFAULT_TENANT.into(), start: Start::OnRequest, ..chosen }
}

fn own_address(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{address}")
}

fn simulated_metrics(base: &str) -> anyhow::Result<Prometheus> {
    Ok(format!("{base}{}", checkout::PATH).parse::<url::Url>()?.into())
}

async fn serve(app: &App, base: String, listener: TcpListener, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
    let is_set_up =
        tenants::all(&app.workflow.database.connect().await?).await?.iter().any(|tenant| tenant.name == DEFAULT_TENANT);
    ensure!(
        !is_set_up || Stage::file(app).exists(),
        "This data belongs to a real server, and the demo accepts clicks as approvals. Choose another --data-dir."
    );
    let demo = Demo {
        app: app.clone(),
        base,
        checkout: Checkout::open(app.workflow.settings.data_dir.join("checkout.json"), is_set_up)?,
        pricing: Pricing(app.workflow.settings.data_dir.join("pricing.json")),
        drill: Drill::open(&app.workflow.settings.data_dir)?,
    };
    let listener = listener.into_std()?;
    if !is_set_up {
        demo.rehearse(TcpListener::from_std(listener.try_clone()?)?).await?;
    }

    let server = Server::start(app, TcpListener::from_std(listener)?, demo.mount(web::routes())).await?;
    let outcome = tokio::select! { outcome = demo.play() => outcome, () = stop => Ok(()) };
    server.stop().await;
    outcome
}

impl Demo {
    /// Every simulated series, as the services stand now.
    fn series(&self) -> Vec<Series> {
        let mut all = self.drill.series();
        all.push(self.checkout.series());
        all.extend(self.pricing.series());
        all
    }

    /// For writing history: it has a clock that can be set back, asks the simulated services for
    /// metrics and notifies nobody, whatever the settings say.
    fn with_own_clock(&self) -> anyhow::Result<Self> {
        let mut settings = Settings {
            prometheus: Some(simulated_metrics(&self.base)?),
            ..Settings::clone(&self.app.workflow.settings)
        };
        (settings.notify, settings.responders, settings.memory.embeddings) = Default::default();
        Ok(Self { app: server::handles(settings, self.app.workflow.database.clone())?, ..self.clone() })
    }

    /// Writes checkout's history, on a server of its own.
    async fn rehearse(&self, listener: TcpListener) -> anyhow::Result<()> {
        let past = self.with_own_clock()?;
        past.app.workflow.clock.set(past.app.workflow.clock.now() - history::LENGTH);

        let server = Server::start(&past.app, listener, past.mount(web::routes())).await?;
        let outcome = Stage::set_up(&past).await;
        server.stop().await;
        Ok(outcome?)
    }

    async fn play(&self) -> anyhow::Result<()> {
        let stage = Stage::resume(self).await?;
        let incident = self.report(&stage).await?;
        let (operator_url, reviewer_url) = stage.entrances(&self.app, incident).await?;
        let trust_file = keys::trust_file(&self.app.workflow.settings).canonicalize()?;
        let ready = json!({
            "url": self.app.workflow.origin, "incident_id": incident, "operator_url": operator_url, "reviewer_url": reviewer_url,
            "agent_token": stage.agent_token, "intake_token": stage.intake_token, "trust_file": trust_file,
        });
        let ready_file = self.app.workflow.settings.data_dir.join(READY_FILE);
        files::write_private(&ready_file, format!("{ready:#}\n"))?;
        println!(
            "The demo is running, with a simulated checkout service. Ctrl-C stops it.\n\n  \
             Operator  {operator_url}\n  Reviewer  {reviewer_url}\n\nTokens and the trust file are named in {}.\n\
             Check a receipt with: countersign verify RECEIPT.zip --trust {}{}",
            ready_file.display(),
            trust_file.display(),
            if self.app.workflow.settings.require_passkey { "" } else { " --allow-clicks" }
        );
        tokio::select! { never = self.monitor(&stage) => never, outcome = self.drill.keep_logging(&self.app.workflow.clock) => outcome }
    }

    /// As Alertmanager does: says so when the alert changes, and repeats it now and then.
    async fn monitor(&self, stage: &Stage) -> ! {
        let mut sent = (Value::Null, self.app.workflow.clock.now());
        loop {
            sleep(Duration::from_millis(250)).await;
            let now = self.app.workflow.clock.now();
            let notification = self.checkout.notification(TODAY, now);
            if (notification != sent.0 || now.since(sent.1) > Duration::from_secs(60))
                && self.notify(stage, &notification).await.is_ok()
            {
                sent = (notification, now);
            }
        }
    }

    async fn notify(&self, stage: &Stage, notification: &Value) -> Result<()> {
        let request =
            self.app.http.post(format!("{}/api/v1/intake/alertmanager", self.base)).bearer_auth(&stage.intake_token);
        Ok(http::deliver(request.json(notification))
            .await
            .context("The simulated service could not raise its alert")?)
    }

    /// Sends today's alert, and gives the incident that it last belonged to.
    async fn report(&self, stage: &Stage) -> Result<IncidentId> {
        self.notify(stage, &self.checkout.notification(TODAY, self.app.workflow.clock.now())).await?;
        self.newest_incident(stage.tenant, TODAY.alert).await
    }

    async fn newest_incident(&self, tenant: TenantId, alert: &str) -> Result<IncidentId> {
        let filter = listing::Filter { text: Some(alert), ..Default::default() };
        let found = listing::list(
            &self.app.workflow.database.connect().await?,
            tenant,
            &filter,
            200,
            self.app.workflow.clock.now(),
        )
        .await?;
        let own = found.iter().find(|incident| incident.key.scope.get("env") == Some("simulated"));
        own.map(|incident| incident.id)
            .ok_or_else(|| Code::Conflict.because("The simulated alert is muted or ignored, so it opened nothing."))
    }

    /// The demo's own buttons.
    fn mount(&self, routes: Routes) -> Routes {
        let [for_fault, for_agent, for_cache, for_harder, for_metrics] = [(); 5].map(|()| self.clone());
        let routes = metrics::mount(routes, move || for_metrics.series());
        let routes = drill::mount(self, routes);
        self.checkout
            .mount(routes)
            .post(&format!("{}/price-cache", checkout::PATH), async move |headers: HeaderMap, body: RawBody| {
                let Self { app, pricing, .. } = &for_cache;
                let seconds = checkout::signed_body(app, &headers, body).await?["seconds"].as_u64().unwrap_or(0);
                match pricing.set_cache_lifetime(seconds, app.workflow.clock.now())? {
                    Some(resolution) => for_cache.notify(&Stage::read(app)?, &resolution).await,
                    None => Ok(()),
                }
            })
            .post("/demo/harder", async move |_: Operator| {
                let incident = pricing::start(&for_harder, &Stage::read(&for_harder.app)?).await?;
                Result::<_>::Ok(Answer::go_to(format!("/incidents/{incident}")))
            })
            .post("/demo/recur", async move |_: Operator| {
                for_fault.checkout.fall_ill(for_fault.app.workflow.clock.now())?;
                let incident = for_fault.report(&Stage::read(&for_fault.app)?).await?;
                Result::<_>::Ok(Answer::go_to(format!("/incidents/{incident}")))
            })
            .post("/demo/incidents/{id}/agent", async move |_: Operator, Path(id): Path<IncidentId>| {
                agent::start(&for_agent, Stage::read(&for_agent.app)?.agent_token, id).await?;
                Result::<_>::Ok(Answer::go_to(format!("/incidents/{id}")))
            })
            .post("/demo/reviewer", async |State(app): State<App>, _: Operator, form: Fields| {
                let link = Stage::read(&app)?.reviewer_link;
                Code::Forbidden
                    .unless(!app.workflow.settings.require_passkey, "The reviewer signs in with a passkey.")?;
                Result::<_>::Ok(Answer::go_to(format!(
                    "/review/invitations/{link}?next=/review/{}",
                    form.required::<MemoryId>("memory")?
                )))
            })
    }
}
