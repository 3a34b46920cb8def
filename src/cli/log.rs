//! `log`: the tenant's log of receipts, and its witnesses.

use anyhow::{Result, ensure};
use authority::{
    TenantId,
    log::{Key, KeyKind},
};
use clap::Subcommand;

use super::table;
use crate::{
    model::{sheet::cell, text},
    receipts::{keys, witnessing::Status},
    web::App,
    workflow::{Principal, tenant::witnessed},
};

#[derive(Subcommand)]
pub enum Log {
    /// Print the log's name, size and key, and how far each witness has followed it
    Status,
    /// Go on under a new name, after a restore has forked the log
    #[command(after_help = "Example:\n  countersign log restart --reason \"Restored the backup of 3 March\"")]
    Restart {
        /// What happened. Auditors read this
        #[arg(long)]
        reason: String,
    },
}

impl Log {
    pub async fn run(self, app: &App, tenant: TenantId) -> Result<()> {
        match self {
            Self::Status => status(app, tenant).await,
            Self::Restart { reason } => {
                ensure!(
                    (1..=2_000).contains(&reason.trim().chars().count()),
                    "Give a reason of 1 to 2,000 characters."
                );
                println!(
                    "{}",
                    witnessed::restart_log(&app.workflow, &Principal::console(tenant), reason.trim()).await?
                );
                eprintln!("Give each witness and each auditor a new trust file: countersign keys export > trust.json");
                Ok(())
            }
        }
    }
}

async fn status(app: &App, tenant: TenantId) -> Result<()> {
    let status = Status::of(&app.workflow.settings, &app.workflow.database.connect().await?, tenant).await?;
    println!("{} holds {}.", status.name, text::count(status.size, "receipt"));
    for key in keys::list(&app.notary).await?.iter().filter(|key| key.not_after.is_none() && !key.revoked) {
        println!("Its verifier key is {}", Key::new(&status.name, KeyKind::Log, &*key.x));
    }
    status.restarts.iter().for_each(|time| println!("It was restarted at {time}."));
    if status.is_forked() {
        println!("The log has forked. {}", witnessed::AFTER_A_FORK);
    }
    if status.witnesses.is_empty() {
        println!("It has no witness.");
        return Ok(());
    }
    let rows = status.witnesses.into_iter().map(|witness| {
        [witness.name, witness.behind.to_string(), cell(witness.standing.cosigned_at), cell(witness.standing.trouble)]
    });
    table::print(["WITNESS", "BEHIND", "COSIGNED", "TROUBLE"], rows);
    Ok(())
}
