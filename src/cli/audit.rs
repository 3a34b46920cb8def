//! `audit`: a period's receipts, and the stored ledger.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use authority::{
    TenantId, receipt,
    receipt::{Auditor, Completeness},
};
use clap::Subcommand;

use super::{
    Options,
    verify::{Standard, section, with_code},
};
use crate::{
    model::{clock, files, text},
    receipts::{Edition, export::Export, folder, recheck},
    store::receipts::Filter,
    web::App,
};

#[derive(Subcommand)]
pub enum Audit {
    /// Write a period's bundles to a folder, with a list of its actions for spreadsheets
    #[command(
        after_help = "Example:\n  countersign audit export --from 2026-01-01 --to 2026-03-31 --out first-quarter"
    )]
    Export {
        /// The first day, in UTC, or an exact time
        #[arg(long, value_name = "DATE")]
        from: String,
        /// The last day, which is included, or an exact time
        #[arg(long, value_name = "DATE")]
        to: String,
        /// A new or empty folder
        #[arg(long, value_name = "DIR", default_value = "audit")]
        out: PathBuf,
        /// Leave out names and free text
        #[arg(long)]
        redacted: bool,
    },
    /// Verify every bundle in a folder offline, and report any that was dropped or rewritten
    #[command(
        after_help = "Example:\n  countersign audit verify first-quarter --trust trust.json --since last-year.zip"
    )]
    Verify {
        /// What audit export wrote
        folder: PathBuf,
        /// A receipt that you kept earlier. Every later one must follow from it
        #[arg(long, value_name = "BUNDLE")]
        since: Option<PathBuf>,
        /// A checkpoint that you got from a witness or another auditor. The folder must reach it, and agree with it
        #[arg(long, value_name = "FILE")]
        checkpoint: Option<PathBuf>,
        #[command(flatten)]
        standard: Standard,
    },
    /// Recheck every stored chain, of every tenant, against the rules and its receipts
    Ledger,
}

impl Audit {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        match self {
            Self::Export { from, to, out, redacted } => {
                let (from, before) = (clock::parse(&from)?, clock::parse_end(&to)?);
                ensure!(from < before, "--from must come before --to.");
                ensure!(
                    out.read_dir().map_or(true, |mut entries| entries.next().is_none()),
                    "{} is not empty. Name a new folder with --out.",
                    out.display()
                );
                let edition = if redacted { Edition::Redacted } else { Edition::Full };
                let period = Filter { from: Some(from), before: Some(before), ..Filter::default() };
                options.in_tenant(async |app, tenant| export(app, tenant, &period, edition, &out).await).await?;
                Ok(ExitCode::SUCCESS)
            }
            Self::Ledger => {
                Ok(print_recheck(&options.with_app(async |app| Ok(recheck::everything(&app.notary).await?)).await?))
            }
            Self::Verify { folder, since, checkpoint, standard } => {
                let checked = standard.read().and_then(|trust| {
                    let auditor = Auditor::new(&trust, standard.requirement(), standard.requires_witnesses());
                    folder::audit(&folder, since.as_deref(), checkpoint.as_deref(), auditor)
                });
                Ok(checked.map_or_else(|error| standard.wrong_call(&error), |audit| report(&audit, standard.json)))
            }
        }
    }
}

async fn export(app: &App, tenant: TenantId, period: &Filter, edition: Edition, out: &Path) -> Result<()> {
    let db = app.workflow.database.connect().await?;
    let export = Export::plan(&db, tenant, period, edition, i64::MAX).await?.context("no period is too large")?;
    files::create_private_folder(out)?;
    export.write(&db, |name, bytes| Ok(files::write_private(&out.join(name), bytes)?)).await?;
    println!("Wrote {} to {}.", text::count(export.receipts.len(), "receipt"), out.display());
    println!("actions.csv lists {}.", text::count(export.actions.len(), "action"));
    section("Not covered", export.not_covered.iter().map(|sentence| text::one_line(sentence)));
    Ok(())
}

fn report(audit: &receipt::Audit, as_json: bool) -> ExitCode {
    match (audit.findings.first(), audit.numbers) {
        (first, _) if as_json => println!("{}", with_code(first.map_or("VERIFIED", |it| it.code.as_str()), audit)),
        (None, Some(numbers)) => print_passed(audit, numbers),
        (first, _) => {
            println!("NOT VERIFIED");
            audit.findings.iter().for_each(|it| println!("  {}: {}", it.code, text::one_line(&it.message)));
            first.iter().for_each(|first| println!("{}", first.code.advice()));
        }
    }
    super::exit_code(audit.findings.is_empty())
}

fn print_passed(audit: &receipt::Audit, (first, last): (u32, u32)) {
    println!("VERIFIED\nReceipts {first} to {last} are all here, and each follows the one before.");
    match audit.complete {
        Some(Completeness { witnessed_at: Some(time), .. }) => {
            println!("At {time}, your witnesses had seen these and no later receipt.");
        }
        Some(_) => println!("That the log ended there is only the server's word: no quorum of witnesses cosigned it."),
        None => println!("Nothing here shows whether later ones exist."),
    }
    if first > 1 {
        println!("Nothing here shows what came before receipt {first}.");
    }
    println!("Keep receipt {last}, and pass it as --since next time.");
    section(
        "Take note",
        audit.remarks.iter().map(|remark| format!("Receipt {}: {}", remark.receipt, remark.item.text)),
    );
    let succeeded = audit.succeeded.iter().map(|(earlier, later)| format!("{earlier} by {later}"));
    section("Succeeded by a later receipt", Some(text::list(succeeded)).filter(|list| !list.is_empty()));
    let actions = audit.actions.iter().map(|listed| {
        let action = &listed.item;
        let approvals = text::list(action.approvals.iter().map(|it| format!("{} with {}", it.by, it.with)));
        let approved = if approvals.is_empty() { "No approval".into() } else { format!("Approved by {approvals}") };
        let verdict = action.verdict.map_or("no verdict".into(), |verdict| verdict.as_str().replace('_', " "));
        let (at, what, target, outcome) = (action.at, &action.what, &action.target, action.outcome);
        text::one_line(&format!(
            "{at} {what} on {target}: {outcome}, {verdict}. {approved}. Receipt {}.",
            listed.receipt
        ))
    });
    section(&format!("{} in these receipts", text::count(audit.actions.len(), "action")), actions);
}

pub fn print_recheck(recheck::Report { chains, events, receipts, faults }: &recheck::Report) -> ExitCode {
    let counts =
        [(chains, "chain"), (events, "event"), (receipts, "receipt")].map(|(count, noun)| text::count(*count, noun));
    println!("{}\nRechecked {}.", if faults.is_empty() { "VERIFIED" } else { "NOT VERIFIED" }, text::list(counts));
    faults.iter().for_each(|fault| println!("  {}", text::one_line(fault)));
    super::exit_code(faults.is_empty())
}
