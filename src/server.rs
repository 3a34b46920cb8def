//! Puts the parts together, runs them, and takes them apart in order.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{
    App, files, jobs, memory,
    receipts::keys,
    settings::Settings,
    store::{self, Address, Database, PrivatePostgres, jobs::Lane},
    web,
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
            None => Some(PrivatePostgres::start(&settings.data_dir).await?),
        };
        Self::connect(settings, postgres).await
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
            None => Some(PrivatePostgres::start_or_join(&settings.data_dir).await?),
        };
        Self::connect(settings, postgres).await
    }

    async fn connect(settings: Settings, postgres: Option<PrivatePostgres>) -> Result<Self> {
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
        store::migrate(&owner, &runtime).await?;
        Ok(Self { app: App::new(settings, Database::new(&runtime)?)?, postgres })
    }

    pub async fn stop(self) {
        // Running servers would notice within seconds anyway.
        let _ = self.app.database.wakeups.flush().await;
        if let Some(postgres) = self.postgres {
            postgres.stop().await;
        }
    }
}

/// Takes the port before anything is written, and notes which it is if 0 asked for any.
pub async fn listen(settings: &mut Settings) -> Result<TcpListener> {
    let address = SocketAddr::new(settings.listen, settings.port);
    let listener = TcpListener::bind(address).await;
    let listener =
        listener.with_context(|| format!("Cannot listen on {address}. Stop what uses it, or choose another --port"))?;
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
        // With KMS this waits for the first receipt, so that an outage there cannot stop a start.
        if app.settings.signing.kms.is_none()
            && let Err(error) = keys::register(app, &keys::Signer::configured(&app.settings).await?).await
        {
            tracing::warn!("receipts cannot be signed: {}", error.in_full());
        }
        keys::write_trust_file(app).await?;
        // Made now, so that a target can be given it before its first action.
        app.action_secret()?;
        files::write_private(&app.settings.data_dir.join(LAST_ORIGIN), &app.origin)?;

        let (mut draining, mut background) = (JoinSet::new(), JoinSet::new());
        let service = routes.into_router(app).into_make_service_with_connect_info::<SocketAddr>();
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let serving = axum::serve(listener, service).with_graceful_shutdown(app.stopping.clone().cancelled_owned());
        draining.spawn(async { drop(serving.await) });
        for &lane in Lane::ALL {
            draining.spawn(jobs::work(app.clone(), lane));
        }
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
            if let Err(error) = jobs::tidy(&app).await {
                tracing::warn!("tidying failed: {}", error.in_full());
            }
            sleep(Duration::from_secs(600)).await;
        }
    };
    tokio::join!(app.database.wakeups.relay(), memory::embedding::keep_up(&app), tidy);
}

/// Completes on Ctrl-C or SIGTERM. Signals are caught from the moment that this is called.
pub fn interrupted() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}
