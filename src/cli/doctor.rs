//! `doctor`: tries each connection without running an action or, unless it is asked to, sending a notice.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use authority::{Role, Severity, TenantId, incident::proposal::Script, tenant::TokenScope};
use clap::Args;

use super::{Options, init::CATALOG_FOLDER};
use crate::{
    catalog,
    catalog::{Bindings, Catalog},
    integrations,
    integrations::{
        aws::Bucket,
        channels,
        channels::{Carrier, Delivery},
        evidence::{mcp::Definition, prometheus::Range},
        http,
        oidc::Provider,
    },
    memory::embedding,
    model::{
        alert::{AlertKey, Labels},
        files,
        notice::{Notice, Occasion},
        random,
    },
    receipts::{archive, keys},
    responders::probe::probe,
    server,
    settings::{Channel, Destination},
    store::{
        jobs,
        receipts::archived,
        runners,
        tenant::{people, tenants, tokens},
    },
    web::App,
    workflow::{runners::why_unready, tenant::witnessed},
};

#[derive(Args)]
#[command(after_help = "Example:\n  countersign doctor --config countersign.toml")]
pub struct Doctor {
    /// Also send a test notice to every channel. This pages whoever is on call
    #[arg(long)]
    send_test_notice: bool,
}

#[derive(Default)]
struct Chart {
    failures: usize,
}

impl Chart {
    fn note(&mut self, what: &str, outcome: Result<()>, cure: &str) {
        match outcome {
            Ok(()) => println!("ok      {what}"),
            Err(error) => {
                self.failures += 1;
                println!("FAILED  {what}: {error:#}\n        {cure}");
            }
        }
    }
}

impl Doctor {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let mut chart = Chart::default();
        let examined = options.in_tenant(async |app, tenant| self.examine(app, tenant, &mut chart).await).await;
        chart.note("settings and database", examined, "Nothing else works until this does.");
        Ok(super::exit_code(chart.failures == 0))
    }

    async fn examine(&self, app: &App, tenant: TenantId, chart: &mut Chart) -> Result<()> {
        let (settings, db) = (&app.workflow.settings, app.workflow.database.connect().await?);
        let (catalog, tokens, troubled) = (
            app.workflow.catalog(&db, tenant).await?,
            tokens::all(&db, tenant).await?,
            jobs::troubled(&db, tenant, "", 0, 1).await?,
        );
        drop(db);

        let lasts = tokens.iter().any(|token| {
            token.reach.scope == TokenScope::Intake
                && token.fault(app.workflow.clock.now() + Duration::from_secs(14 * 86_400)).is_none()
        });
        chart.note(
            "intake token",
            lasts.then_some(()).context("there is none that is good for two more weeks"),
            "Run: countersign token create alertmanager --scope intake",
        );
        chart.note("signing key", signing(app).await, "Check [signing] in the settings. Receipts wait until it works.");
        chart.note("archive", archiving(app, tenant).await, "Check [archive] in the settings, and the Receipts page.");
        witnesses(app, chart).await;
        let lost_at = tenants::history_lost_at(&app.workflow.database.connect().await?, tenant).await?;
        if let Some(at) = lost_at {
            let cure = format!("Have an administrator check the credentials at {}/history-lost", app.workflow.origin);
            chart.note("history", Err(anyhow::anyhow!("the database was restored or failed over at {at}")), &cure);
        }
        chart.note(
            "outbox",
            troubled.first().map_or(Ok(()), |job| bail!("{}", job.last_error.as_deref().unwrap_or_default())),
            &format!("See {}/deliveries", app.workflow.origin),
        );
        if settings.memory.embeddings {
            chart.note(
                "embedding model",
                embedding::load(settings).await.map(drop),
                "Search matches words only. Allow the download, or set memory.model_dir.",
            );
        }
        if let Some(oidc) = &settings.oidc {
            let found = Provider::discover(oidc, &app.http, app.workflow.origin.clone()).await.map(drop);
            chart.note(
                "identity provider",
                found,
                "Check that the client's secret is set for this command too. oidc.issuer must equal the issuer in the provider's discovery document.",
            );
        }
        let usable = app.workflow.settings.action_secret().and_then(|secret| {
            integrations::standard_webhooks::headers(&secret, "test", app.workflow.clock.now(), b"")
        });
        chart.note("action secret", usable.map(drop), "Check action_secret in the settings.");
        for (name, channel) in &settings.notify {
            if let Err(fault) = is_routed_to(app, channel).await {
                chart.note(
                    &format!("route to {name}"),
                    Err(fault),
                    "It would never get a notice. Check its tenant and owners.",
                );
            }
            chart.note(
                &format!("channel {name}"),
                self.channel(app, &channel.to).await,
                &format!("Check [notify.{name}] and the secret that it names."),
            );
        }
        if let Some(written) = catalog::read(&[CATALOG_FOLDER.into()]).ok().filter(|it| !it.services.is_empty()) {
            let is_applied = (written == *catalog).then_some(()).context("it is not the one that the server has");
            let cure = format!("Run: countersign catalog apply {CATALOG_FOLDER}");
            chart.note(&format!("catalogue in {CATALOG_FOLDER}"), is_applied, &cure);
        }
        metrics(app, &catalog, chart).await;
        logs(app, &catalog, chart).await;
        outside_sources(app, chart).await;
        models(app, chart).await;
        runners(app, tenant, &catalog, chart).await?;
        for (name, action) in catalog.actions.iter().filter(|(_, action)| action.requests().next().is_some()) {
            let reached = async {
                for request in action.requests() {
                    let mut secrets = request.bearer_token.iter().chain(request.secret_headers.values());
                    secrets.try_for_each(|secret| secret.reveal().map(drop))?;
                    http::client(request.ca_file.as_deref())?;
                    http::reach(&request.origin().map_err(anyhow::Error::msg)?).await?;
                }
                anyhow::Ok(())
            };
            chart.note(
                &format!("action {name}"),
                reached.await,
                "Check its request in the catalogue. Run doctor with the server's environment.",
            );
        }
        Ok(())
    }

    async fn channel(&self, app: &App, to: &Destination) -> Result<()> {
        if self.send_test_notice {
            let (headline, detail) = ("A test from countersign doctor".into(), "Nothing is wrong.".into());
            let notice = Notice::about_countersign(
                Occasion::Opened,
                Severity::Info,
                headline,
                detail,
                app.workflow.origin.clone(),
            );
            let (notice, id) = (Notice { incident: Some(random::id()), ..notice }, format!("msg_{}", random::secret()));
            let delivery = Delivery {
                http: &app.http,
                id: &id,
                notice: &notice,
                now: app.workflow.clock.now(),
                page: None,
                recipient: None,
            };
            return send_to_everyone(channels::of(to), delivery).await;
        }
        channels::of(to).probe().await
    }
}

/// As the outbox would, but with one try.
async fn send_to_everyone(carrier: &dyn Carrier, delivery: Delivery<'_>) -> Result<()> {
    let Err(undelivered) = carrier.deliver(delivery).await else { return Ok(()) };
    ensure!(!undelivered.try_each.is_empty(), undelivered);
    let mut faults = Vec::new();
    for recipient in &undelivered.try_each {
        let sent = carrier.deliver(Delivery { recipient: Some(recipient), ..delivery }).await;
        faults.extend(sent.err().map(|fault| format!("{recipient}: {fault}")));
    }
    ensure!(faults.is_empty(), faults.join("; "));
    Ok(())
}

async fn logs(app: &App, catalog: &Catalog, chart: &mut Chart) {
    let own: Vec<_> = catalog.services.iter().filter(|(_, it)| !it.third_party).map(|(name, _)| name).collect();
    for source in app.workflow.logs.sources() {
        let what = format!("logs from {}", source.name());
        let probed = async {
            source.probe().await?;
            let has_any = own.is_empty() || !own.iter().all(|service| source.lacks(service));
            ensure!(has_any, "there is none for any service in the catalogue, such as {}", own[0]);
            Ok(())
        };
        let cure =
            "Check [logs] or [kubernetes] in the settings. Run doctor as the server's user, with its environment.";
        chart.note(&what, probed.await, cure);
    }
}

/// Kubernetes, the MCP servers and the sites of runbooks. No tool is called.
async fn outside_sources(app: &App, chart: &mut Chart) {
    let workflow = &app.workflow;
    if let Some(kubernetes) = &workflow.kubernetes {
        let cure = "Check [kubernetes], and bind the role countersign-reader in each namespace that it names.";
        chart.note("kubernetes", kubernetes.probe().await, cure);
    }
    for (name, server) in &workflow.sources {
        let what = format!("source {name}");
        let listed = match server.definitions().await {
            Ok(listed) => listed,
            Err(error) => {
                chart.note(&what, Err(error), &format!("Check [sources.{name}] and the secrets that it names."));
                continue;
            }
        };
        let cure = format!("Read its tools and pin them: countersign sources pin {name}");
        let pins = &server.settings.tools;
        chart.note(&what, (!pins.is_empty()).then_some(()).context("none of its tools is pinned"), &cure);
        for (tool, pin) in pins {
            let pinned = Definition::pinned(&listed, tool, pin).map(drop).context("it is withheld");
            chart.note(&format!("tool {tool} of {name}"), pinned, &cure);
        }
    }
    for site in &workflow.settings.runbooks.allow {
        let cure = "Check its entry in runbooks.allow, and the secret that it names.";
        chart.note(&format!("runbooks at {}", site.url), workflow.runbooks.probe(site).await, cure);
    }
}

/// Each model is asked for one tool call, which costs a few hundred tokens.
async fn models(app: &App, chart: &mut Chart) {
    let workflow = &app.workflow;
    for (name, model) in &workflow.settings.models {
        let cure = format!("Check [models.{name}] and the key that it names. Its url usually ends in /v1.");
        let probed = probe(model).await.map_err(|error| anyhow::anyhow!("{}", &*workflow.redact(format!("{error:#}"))));
        chart.note(&format!("model {name}"), probed, &cure);
    }
    if let Some(settings) = &workflow.settings.responders {
        let has_owner = async {
            let db = workflow.database.connect().await?;
            let owner = people::find(&db, tenants::by_name(&db, &settings.tenant).await?, &settings.owner).await?;
            ensure!(owner.is_some_and(|owner| owner.holds(Role::Operator)), "{} is no operator here", settings.owner);
            Ok(())
        };
        chart.note(
            "responders' owner",
            has_owner.await,
            "Invite that person as an operator, or change responders.owner. The first serve makes Administrator.",
        );
    }
}

/// Goes by what each runner last said. No script is run.
async fn runners(app: &App, tenant: TenantId, catalog: &Catalog, chart: &mut Chart) -> Result<()> {
    let (all, now) = (runners::all(&app.workflow.database.connect().await?, tenant).await?, app.workflow.clock.now());
    for runner in &all {
        let is_alive =
            runner.is_alive(now).then_some(()).with_context(|| format!("it was last heard from at {}", runner.seen_at));
        let what = format!("runner {}", runner.name);
        chart.note(&what, is_alive, "Start countersign runner on its host. To retire it, revoke its token.");
        if runner.probes_about().is_some() && app.workflow.settings.sources.contains_key(&runner.name) {
            chart.note(
                &what,
                Err(anyhow::anyhow!("a source of the same name hides its probes")),
                "Rename one of them.",
            );
        }
    }
    let is_ready = |script: &Script| why_unready(&all, script, now).map_or(Ok(()), |reason| bail!(reason));
    for (name, action) in &catalog.actions {
        let cure = "Compare its run in the catalogue with the runner's file. A runner reads that file when it starts.";
        if let Some(script) = &action.run {
            chart.note(&format!("script of {name}"), is_ready(script), cure);
        }
        for probe in action.current.iter().chain(&action.dry_run).filter_map(|read| read.probe()) {
            let only_reads = all.iter().any(|runner| {
                runner.name == probe.runner && runner.listing.probes().any(|(listed, _)| *listed == probe.script)
            });
            let outcome =
                is_ready(probe).and(only_reads.then_some(()).context("its runner does not mark it read_only"));
            chart.note(&format!("probe {} of {name}", probe.script), outcome, cure);
        }
    }
    Ok(())
}

async fn is_routed_to(app: &App, channel: &Channel) -> Result<()> {
    let db = app.workflow.database.connect().await?;
    let catalog = app.workflow.catalog(&db, tenants::by_name(&db, &channel.tenant).await?).await?;
    let is_owner = catalog.services.values().any(|service| channel.serves(&service.owners));
    ensure!(channel.owners.is_empty() || is_owner, "its owners own no service in the catalogue");
    Ok(())
}

async fn signing(app: &App) -> Result<()> {
    server::provide_secrets(app).await?;
    let signer = keys::Signer::configured(&app.workflow.settings).await?;
    keys::register(&app.notary, &signer).await?;
    signer.sign(b"countersign doctor").await.map(drop)
}

/// Each is asked to cosign the latest checkpoint, as the server would ask it.
async fn witnesses(app: &App, chart: &mut Chart) {
    for (name, witness) in &app.workflow.settings.witnesses {
        let asked = async {
            let tenant = tenants::by_name(&app.workflow.database.connect().await?, &witness.tenant).await?;
            let trouble = witnessed::ask(&app.workflow, &app.notary, &app.http, tenant, witness).await?;
            trouble.map_or(Ok(()), |trouble| bail!(trouble))?;
            // A log with no receipt has nothing to show yet.
            http::reach(&witness.url).await
        };
        let cure = format!("Check [witnesses.{name}], and see: countersign log status. Receipts do not wait for it.");
        chart.note(&format!("witness {name}"), asked.await, &cure);
    }
}

async fn archiving(app: &App, tenant: TenantId) -> Result<()> {
    let damaged = archived::count_damaged(&app.workflow.database.connect().await?, tenant).await?;
    ensure!(damaged == 0, "it has lost {}", crate::model::text::count(damaged, "receipt"));
    if let Some(s3) = &app.workflow.settings.archive.s3 {
        return Bucket::new(s3).await?.probe(app.workflow.clock.now() + Duration::from_secs(3_600)).await;
    }
    let folder = archive::folder(&app.workflow.settings);
    files::create_private_folder(&folder)?;
    tempfile::tempfile_in(&folder).map(drop).with_context(|| format!("cannot write in {}", folder.display()))
}

async fn metrics(app: &App, catalog: &Catalog, chart: &mut Chart) {
    let ask = async |query: &str| {
        app.workflow.prometheus.as_ref().context("none is set")?.query(query, Range::at(app.workflow.clock.now())).await
    };
    let checks: Vec<_> = catalog
        .services
        .iter()
        .flat_map(|(service, entry)| entry.checks.iter().map(move |check| (service, check)))
        .collect();
    if app.workflow.prometheus.is_none() && checks.is_empty() {
        return;
    }
    let source = ask("vector(1)").await.map(drop);
    let is_reachable = source.is_ok();
    chart.note(
        "metrics source",
        source,
        "Set prometheus.url to where /api/v1/query_range is served, with any credentials that it needs.",
    );

    for (service, (name, check)) in checks.into_iter().filter(|_| is_reachable) {
        let answered = async {
            let query = Bindings::of(&AlertKey::new(service, "", Labels::default()))
                .promql_for_any_subject(&check.query)
                .map_err(anyhow::Error::msg)?;
            let has_data = !ask(&query).await?.series.is_empty();
            // With no incident there is no scope, so a query for one of its labels rightly finds nothing.
            ensure!(
                has_data || check.query.contains("scope."),
                "its query finds no data, so every verdict would be inconclusive"
            );
            Ok(())
        };
        chart.note(&format!("check {name} of {service}"), answered.await, "Try its query in Prometheus.");
    }
}
