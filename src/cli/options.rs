//! What every command shares: where the settings and the data are.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use authority::TenantId;
use clap::Args;

use crate::{
    redaction::Redactor,
    server::Backend,
    settings::{DEFAULT_TENANT, Settings},
    store::tenant::tenants,
    web::App,
};

const DEFAULT_FILE: &str = "countersign.toml";

#[derive(Args)]
#[command(next_help_heading = "Where things are")]
pub struct Options {
    /// The settings file [default: countersign.toml, if there is one]
    #[arg(long, global = true, env = "COUNTERSIGN_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Holds keys, the archive and the private Postgres [default: .countersign]
    #[arg(long, global = true, env = "COUNTERSIGN_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Use this Postgres instead of a private one
    #[arg(long, global = true, env = "COUNTERSIGN_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,
    /// The role that owns the schema, if the one that serves requests does not
    #[arg(long, global = true, env = "COUNTERSIGN_MIGRATION_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    migration_database_url: Option<String>,
    /// A folder that holds the embedding model, so that nothing is downloaded
    #[arg(long, global = true, env = "COUNTERSIGN_MODEL_DIR", value_name = "DIR")]
    model_dir: Option<PathBuf>,
    /// The tenant that a command is about
    #[arg(long, global = true, env = "COUNTERSIGN_TENANT", default_value = DEFAULT_TENANT, value_name = "NAME")]
    tenant: String,
}

impl Options {
    pub fn settings(&self) -> Result<Settings> {
        let file = self.config.as_deref().or(Some(Path::new(DEFAULT_FILE)).filter(|file| file.exists()));
        self.over(file.map_or(Ok(Settings::default()), Settings::read)?)
    }

    /// The demo keeps away from a real server's file and folder unless it is pointed at them.
    pub fn demo_settings(&self) -> Result<Settings> {
        let mut settings = self.config.as_deref().map_or(Ok(Settings::default()), Settings::read)?;
        if settings.data_dir == Settings::default().data_dir {
            settings.data_dir = ".countersign-demo".into();
        }
        self.over(settings)
    }

    /// The flag by which a later command finds the same settings, if it needs one.
    pub(super) fn repeated(&self) -> String {
        self.config
            .as_ref()
            .map(|file| format!(" --config '{}'", file.to_string_lossy().replace('\'', r"'\''")))
            .unwrap_or_default()
    }

    /// Whether or not it exists.
    pub(super) fn settings_file(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new(DEFAULT_FILE))
    }

    pub(super) fn over(&self, mut settings: Settings) -> Result<Settings> {
        settings.data_dir = self.data_dir.clone().unwrap_or(settings.data_dir);
        settings.database_url = self.database_url.clone().or(settings.database_url);
        settings.migration_database_url = self.migration_database_url.clone().or(settings.migration_database_url);
        settings.memory.model_dir = self.model_dir.clone().or(settings.memory.model_dir);
        settings.check()?;
        // A bad pattern is reported before anything is started.
        Redactor::new(&settings.redaction.patterns, &settings.redaction.off)?;
        Ok(settings)
    }

    pub async fn with_app<T>(&self, work: impl AsyncFnOnce(&App) -> Result<T>) -> Result<T> {
        let settings = self.settings()?;
        // A mistyped folder must not quietly become a new, empty server.
        ensure!(
            settings.has_data(),
            "There is no Countersign data in {}. Run countersign serve first, or name its folder with --data-dir.",
            settings.data_dir.display()
        );
        let backend = Backend::join(settings).await?;
        let outcome = work(&backend.app).await;
        backend.stop().await;
        outcome
    }

    pub async fn in_tenant<T>(&self, work: impl AsyncFnOnce(&App, TenantId) -> Result<T>) -> Result<T> {
        self.with_app(async |app| work(app, self.tenant_of(app).await?).await).await
    }

    pub async fn tenant_of(&self, app: &App) -> Result<TenantId> {
        let db = app.workflow.database.connect().await?;
        match self.tenant.as_str() {
            DEFAULT_TENANT => Ok(tenants::provide(&db, DEFAULT_TENANT).await?),
            name => tenants::by_name(&db, name)
                .await
                .with_context(|| format!("Add the tenant first: countersign tenant add {name}")),
        }
    }
}
