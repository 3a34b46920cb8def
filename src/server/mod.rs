//! Puts the parts together, runs them, and takes them apart in order.

pub mod backup;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Result, ensure};

use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    db,
    db::{Address, Database, PrivatePostgres},
    integrations::{http, standard_webhooks},
    jobs,
    jobs::Worker,
    memory,
    memory::Library,
    model::{clock::Clock, files, serving},
    receipts::{Notary, keys},
    responders,
    settings::Settings,
    store::{incident::insights, installation, jobs::Lane},
    tools::Toolbox,
    web,
    web::App,
    workflow::{Workflow, clock_jumps, tenant::lost_history},
};

/// How long requests and jobs get to finish. An action that is cut off becomes `EXECUTION_UNKNOWN`.
const GRACE: Duration = Duration::from_secs(25);
const LAST_ORIGIN: &str = "origin";
pub const PRIVATE_DATABASE: &str = "countersign";

/// A migrated database, and the Postgres that runs it if that is ours.
pub struct Backend {
    pub app: App,
    postgres: Option<PrivatePostgres>,
}

impl Backend {
    /// For a server, which must have the data folder to itself.
    pub async fn start(settings: Settings) -> Result<Self> {
        let postgres = match settings.database_url {
            Some(_) => None,
            None => {
                refuse_lost_postgres(&settings)?;
                Some(PrivatePostgres::start(&settings.data_dir).await?)
            }
        };
        Self::connect(settings, postgres, Database::clone).await
    }

    /// For a command, which works whether or not a server is running.
    pub async fn join(mut settings: Settings) -> Result<Self> {
        // Links that a command prints must lead to the server, whatever flags that was started with.
        if let (None, Ok(origin)) = (&settings.public_url, files::read_text(&settings.data_dir.join(LAST_ORIGIN))) {
            match origin.strip_prefix("http://localhost:") {
                Some(port) => settings.port = port.parse()?,
                None => settings.public_url = Some(origin.parse()?),
            }
        }
        let postgres = match settings.database_url {
            Some(_) => None,
            None => {
                refuse_lost_postgres(&settings)?;
                Some(PrivatePostgres::start_or_join(&settings.data_dir).await?)
            }
        };
        Self::connect(settings, postgres, Database::for_chores).await
    }

    async fn connect(
        settings: Settings,
        postgres: Option<PrivatePostgres>,
        adapt: fn(&Database) -> Database,
    ) -> Result<Self> {
        files::create_private_folder(&settings.data_dir)?;
        let (owner, runtime) = match &postgres {
            Some(postgres) => {
                postgres.provide(PRIVATE_DATABASE).await?;
                (postgres.owner_url(PRIVATE_DATABASE), postgres.runtime_url(PRIVATE_DATABASE))
            }
            None => {
                let runtime = settings.database_url.clone().unwrap_or_default();
                (settings.migration_database_url.clone().unwrap_or(runtime.clone()), runtime)
            }
        };
        let ca_file = settings.database_ca_file.as_deref().filter(|_| postgres.is_none());
        let (owner, runtime) = (Address::parse(&owner, ca_file)?, Address::parse(&runtime, ca_file)?);
        db::migrate(&owner, &runtime).await?;
        Ok(Self { app: handles(settings, adapt(&Database::new(&runtime)?))?, postgres })
    }

    pub async fn stop(self) {
        // Running servers would notice within seconds anyway.
        let _ = self.app.workflow.database.wakeups.flush().await;
        if let Some(postgres) = self.postgres {
            postgres.stop().await;
        }
    }
}

/// Gives each layer the handles that it uses.
pub fn handles(settings: Settings, database: Database) -> Result<App> {
    let settings = Arc::new(settings);
    let clock = Clock::default();
    let stopping = CancellationToken::new();
    let library = Arc::new(Library::new(settings.clone(), database.clone(), clock.clone()));
    let notary = Arc::new(Notary { settings: settings.clone(), database: database.clone(), clock: clock.clone() });
    let workflow = Arc::new(Workflow::new(settings, database, clock)?);
    let toolbox = Arc::new(Toolbox::new(workflow.clone(), library.clone(), stopping.clone()));
    Ok(App { workflow, library, notary, toolbox, http: http::client(None)?, stopping })
}

pub fn worker(app: &App) -> Worker {
    let App { workflow, notary, http, stopping, .. } = app.clone();
    Worker::new(workflow, notary, http, stopping)
}

/// Whether a server has run on this folder.
fn has_served(settings: &Settings) -> bool {
    settings.data_dir.join(LAST_ORIGIN).exists()
}

fn refuse_lost_postgres(settings: &Settings) -> Result<()> {
    let data = settings.data_dir.join("postgres/data");
    ensure!(
        data.exists() || !has_served(settings),
        "{} is missing, although a server has run on this folder. Put it back, set database_url if the database is \
         elsewhere, or run countersign restore into a new folder. To start afresh, choose another --data-dir.",
        data.display()
    );
    Ok(())
}

/// Makes the signing key and the action secret of a new site. On any other, a missing one has been lost.
pub async fn provide_secrets(app: &App) -> Result<()> {
    // Read first: a server that starts beside this one marks the database before the folder.
    let folder_has_served = has_served(&app.workflow.settings);
    let is_new = !installation::get(&app.workflow.database.connect().await?).await?.has_served;
    ensure!(
        !(is_new && folder_has_served),
        "A server has run on {}, but the database is empty. Check database_url, or restore the database. To start \
         afresh, choose another --data-dir.",
        app.workflow.settings.data_dir.display()
    );
    keys::provide(&app.notary).await?;
    let path = app.workflow.settings.action_secret_file();
    if app.workflow.settings.action_secret.is_none() && !path.exists() {
        ensure!(
            is_new,
            "{0} is missing, and this site's actions are signed with it. Put it back from a backup. If it is lost, run \
             echo whsec_$(openssl rand -base64 32) > {0}, and give the new one to each target that checks keys.",
            path.display()
        );
        files::write_private(&path, standard_webhooks::new_secret())?;
    }
    app.workflow.settings.action_secret().map(drop)
}

/// Takes the port before anything is written, and notes which it is if 0 asked for any.
pub async fn listen(settings: &mut Settings) -> Result<TcpListener> {
    let listener = serving::listen(SocketAddr::new(settings.listen, settings.port)).await?;
    settings.port = listener.local_addr()?.port();
    Ok(listener)
}

/// The routes and the workers. Dropping it cuts them off, as a crash would.
pub struct Server {
    app: App,
    /// These finish their work when the app is stopping.
    draining: JoinSet<()>,
    _background: JoinSet<()>,
}

impl Server {
    pub async fn start(app: &App, listener: TcpListener, routes: web::Routes) -> Result<Self> {
        let zone = &app.workflow.settings.hours.zone;
        ensure!(
            insights::knows_zone(&app.workflow.database.connect().await?, zone).await?,
            "hours.zone is {zone:?}, which is no time zone. Write it like Europe/Berlin."
        );
        provide_secrets(app).await?;
        lost_history::look_for_loss(&app.workflow).await?;
        installation::note_served(&app.workflow.database.connect().await?).await?;
        // With KMS this waits for the first receipt, so that an outage there cannot stop a start.
        if app.workflow.settings.signing.kms.is_none()
            && let Err(error) =
                keys::register(&app.notary, &keys::Signer::configured(&app.workflow.settings).await?).await
        {
            tracing::warn!("receipts cannot be signed: {}", error.in_full());
        }
        keys::write_trust_file(&app.notary).await?;

        files::write_private(&app.workflow.settings.data_dir.join(LAST_ORIGIN), &app.workflow.origin)?;

        let (mut draining, mut background) = (JoinSet::new(), JoinSet::new());
        draining.spawn(serving::serve(listener, routes.into_router(app), app.stopping.clone().cancelled_owned()));
        let worker = worker(app);
        for &lane in Lane::ALL {
            draining.spawn(worker.clone().work(lane));
        }
        draining.spawn(responders::work(app.toolbox.clone()));
        background.spawn(upkeep(app.clone()));
        Ok(Self { app: app.clone(), draining, _background: background })
    }

    pub async fn stop(mut self) {
        self.app.stopping.cancel();
        if timeout(GRACE, async { while self.draining.join_next().await.is_some() {} }).await.is_err() {
            tracing::warn!("stopping with work unfinished; it will be taken up again");
        }
    }
}

async fn upkeep(app: App) {
    let tidy = async {
        loop {
            lost_history::keep_pulse(&app.workflow).await;
            report("tidying", jobs::tidy(&app.workflow).await);
            report("rechecking the archive", jobs::recheck_archive(&app.workflow, &app.notary).await);
            sleep(Duration::from_secs(600)).await;
        }
    };
    let watch = async {
        loop {
            sleep(Duration::from_secs(5)).await;
            report("looking for a failover", lost_history::look_for_loss(&app.workflow).await);
            report("looking for a jump of the clock", clock_jumps::look_for(&app.workflow).await);
        }
    };
    let (wakeups, worker) = (&app.workflow.database.wakeups, worker(&app));
    tokio::join!(
        wakeups.relay(),
        memory::embedding::keep_up(&app.library),
        worker.keep_witnessed(),
        worker.keep_beating(),
        worker.watch_the_disk(),
        tidy,
        watch
    );
}

fn report(chore: &str, outcome: crate::Result<()>) {
    if let Err(error) = outcome {
        tracing::warn!("{chore} failed: {}", error.in_full());
    }
}

/// Completes on Ctrl-C or SIGTERM. Signals are caught from the moment that this is called.
pub fn interrupted() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}
