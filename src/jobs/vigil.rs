//! Telling people of trouble with Countersign itself: before its disk is full, and, by falling silent, once it is down.

use std::{path::Path, time::Duration};

use anyhow::{Result, ensure};
use authority::Severity;
use tokio::time::sleep;

use super::Worker;
use crate::{
    integrations::http,
    model::{
        files,
        files::Space,
        notice::{Notice, Occasion},
    },
    settings::Heartbeat,
    store::{jobs, jobs::Lane, tenant::tenants},
    workflow::incident::tell_everyone,
};

/// An action or a verdict that has waited this long for a worker shows that the workers have stopped.
const STUCK_AFTER: Duration = Duration::from_secs(5 * 60);
const LOOK_AT_THE_DISK: Duration = Duration::from_secs(10);
const WARN_AGAIN: Duration = Duration::from_secs(86_400);

impl Worker {
    pub async fn keep_beating(&self) {
        let Some(heartbeat) = &self.workflow.settings.heartbeat else { return };
        loop {
            if let Err(error) = self.beat(heartbeat).await {
                tracing::warn!("no heartbeat was sent: {error:#}");
            }
            sleep(heartbeat.every).await;
        }
    }

    /// It beats only while it could take an alert and act on it.
    async fn beat(&self, heartbeat: &Heartbeat) -> Result<()> {
        let db = self.workflow.database.connect().await?;
        db.ping().await?;
        let overdue = jobs::backlog(&db, self.workflow.clock.now() - STUCK_AFTER).await?;
        drop(db);
        ensure!(overdue.iter().all(|found| found.lane != Lane::Workflow || found.due == 0), "jobs are overdue");
        Ok(http::deliver(self.http.get(heartbeat.url.reveal()?)).await?)
    }

    /// Only the private Postgres is on a disk that this server can see.
    pub async fn watch_the_disk(&self) {
        let settings = &self.workflow.settings;
        while settings.database_url.is_none() {
            match self.warn_if_nearly_full(&settings.data_dir).await {
                Ok(true) => sleep(WARN_AGAIN).await,
                Ok(false) => {}
                Err(error) => tracing::warn!("cannot tell how full the disk is: {error:#}"),
            }
            sleep(LOOK_AT_THE_DISK).await;
        }
    }

    async fn warn_if_nearly_full(&self, folder: &Path) -> Result<bool> {
        let space @ Space { free, .. } = files::space(folder)?;
        if !space.is_nearly_gone() {
            return Ok(false);
        }
        let notice = Notice::about_countersign(
            Occasion::DiskLow,
            Severity::Critical,
            "Countersign's disk is nearly full".into(),
            format!("{} MiB are left. Once it is full, alerts are refused until there is room.", free >> 20),
            self.workflow.origin.clone(),
        );
        let tx = self.workflow.database.begin().await?;
        for tenant in tenants::all(&tx).await? {
            tell_everyone(&self.workflow, &tx, tenant.id, &notice).await?;
        }
        Ok(tx.commit().await.map(|()| true)?)
    }
}
