//! `keys`: signing keys and the trust file.

use std::path::PathBuf;

use anyhow::Result;
use authority::{Timestamp, receipt::TrustedKey};
use clap::Subcommand;

use super::{Options, table};
use crate::{model::clock, receipts::keys, web::App};

#[derive(Subcommand)]
pub enum Keys {
    /// Write a new key file, for several servers to share as signing.key_file
    #[command(after_help = "Example:\n  countersign keys generate signing.key")]
    Generate {
        /// Where to write it. A key is never overwritten
        file: PathBuf,
    },
    /// List every key that has signed, and when it was good for that
    List,
    /// Sign with a new key from now on. Earlier receipts still verify
    Rotate,
    /// Distrust a key that may have leaked. Only what was witnessed before --leaked-at still verifies
    #[command(after_help = "Example:\n  countersign keys revoke KEY_ID")]
    Revoke {
        /// As keys list shows it
        #[arg(allow_hyphen_values = true)]
        id: String,
        /// The earliest date or time at which it may have leaked. With none, nothing that it signed verifies
        #[arg(long, value_name = "TIME")]
        leaked_at: Option<String>,
    },
    /// Print the trust file for auditors
    #[command(after_help = "Example:\n  countersign keys export > trust.json")]
    Export {
        /// Pin the tenant's passkeys and the public URL. With false, whose passkey signed is the server's word
        #[arg(long, value_name = "BOOL", default_value_t = true, action = clap::ArgAction::Set, num_args = 0..=1, default_missing_value = "true")]
        pin_passkeys: bool,
        /// Pin only the passkeys that can approve today, for a runner or a target. Auditors need the earlier ones too
        #[arg(long, conflicts_with = "pin_passkeys")]
        approvers: bool,
    },
}

impl Keys {
    pub async fn run(self, options: &Options) -> Result<()> {
        match self {
            Self::Generate { file } => println!("{}", keys::generate(&file).await?),
            Self::List => options.with_app(list).await?,
            Self::Rotate => {
                println!("{}", options.with_app(async |app| Ok(keys::rotate(&app.notary).await?)).await?.thumbprint());
                eprintln!("Give auditors and witnesses a new trust file: countersign keys export > trust.json");
            }
            Self::Revoke { id, leaked_at } => {
                let leaked_at = leaked_at.as_deref().map(clock::parse).transpose()?;
                options.with_app(async |app| Ok(keys::revoke(&app.notary, &id, leaked_at).await?)).await?;
                eprintln!(
                    "Revoked. If it was the current key, run countersign keys rotate. Then give auditors and witnesses a new \
                        trust file."
                );
            }
            Self::Export { pin_passkeys, approvers } => {
                let export = async |app: &App, tenant| match approvers {
                    true => Ok(keys::trust_in_approvers(&app.notary, tenant).await?),
                    false => Ok(keys::trust(&app.notary, Some(tenant)).await?),
                };
                let mut trust = options.in_tenant(export).await?;
                if !pin_passkeys {
                    (trust.passkeys, trust.origins) = Default::default();
                }
                anyhow::ensure!(
                    !trust.keys.is_empty(),
                    "No key is on record yet. Put the configured one there with: countersign keys rotate"
                );
                print!("{}", trust.to_json());
            }
        }
        Ok(())
    }
}

async fn list(app: &App) -> Result<()> {
    let time = |time: Option<Timestamp>| time.map(|time| time.to_string()).unwrap_or_default();
    let row = |key: TrustedKey| {
        let standing = match (key.revoked, key.not_after) {
            (true, _) => "revoked",
            (_, Some(_)) => "retired",
            _ => "current",
        };
        [key.thumbprint(), standing.into(), time(key.not_before), time(key.not_after)]
    };
    table::print(["ID", "STANDING", "FROM", "UNTIL"], keys::list(&app.notary).await?.into_iter().map(row));
    Ok(())
}
