//! `verify`: needs no server, no database and no network.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use authority::{
    receipt,
    receipt::{Failure, RemarkKind, Report, Requirement, Trust},
};
use clap::{Args, ValueEnum};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    model::{files, text},
    receipts::{export, folder},
};

const WRONG_CALL: u8 = 2;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Demand {
    /// Also fail if a decision was given on the server's command line
    Passkey,
    /// Fail unless every decision was signed on a paired device
    PairedDevice,
    /// Fail unless a quorum of the trust file's witnesses has cosigned
    Witnessed,
}

#[derive(Args)]
pub struct Standard {
    /// The keys that you trust, and any passkeys and origins that you pin
    #[arg(long, value_name = "FILE")]
    trust: PathBuf,
    /// Ask for more than a sound history
    #[arg(long)]
    require: Vec<Demand>,
    /// Accept decisions with only a click behind them, as in the demo. An agent could have made those
    #[arg(long)]
    allow_clicks: bool,
    /// Print one JSON object instead of the report
    #[arg(long)]
    pub json: bool,
}

impl Standard {
    pub fn read(&self) -> Result<Trust> {
        let trust = Trust::parse(&files::read_text(&self.trust)?);
        trust.with_context(|| format!("{} is no trust file", self.trust.display()))
    }

    pub fn requirement(&self) -> Requirement {
        match (self.require.contains(&Demand::Passkey), self.allow_clicks) {
            _ if self.require.contains(&Demand::PairedDevice) => Requirement::PairedDevice,
            (true, _) => Requirement::Passkey,
            (false, true) => Requirement::Click,
            (false, false) => Requirement::Console,
        }
    }

    pub fn requires_witnesses(&self) -> bool {
        self.require.contains(&Demand::Witnessed)
    }

    pub fn wrong_call(&self, error: &anyhow::Error) -> ExitCode {
        match self.json {
            true => println!("{}", json!({"code": "E_USAGE", "message": format!("{error:#}")})),
            false => eprintln!("error: {error:#}"),
        }
        WRONG_CALL.into()
    }
}

/// A script that asked `verify` for JSON gets JSON even when its arguments could not be read.
pub fn report_wrong_call(error: &clap::Error) {
    let has = |word: &str| std::env::args_os().any(|argument| argument == word);
    if error.use_stderr() && has("verify") && has("--json") {
        println!("{}", json!({"code": "E_USAGE", "message": error.kind().to_string()}));
    }
}

#[derive(Args)]
#[command(after_help = "Exit status: 0 verified, 1 not verified, 2 wrong call.\n\nExample:\n  countersign verify \
        receipt.zip --trust trust.json --require passkey")]
pub struct Verify {
    /// The receipt's ZIP file, or the folder that it unpacks to. With several, each gets a report
    #[arg(required = true)]
    bundles: Vec<PathBuf>,
    #[command(flatten)]
    standard: Standard,
}

impl Verify {
    pub fn run(&self) -> ExitCode {
        let checked =
            self.standard.read().and_then(|trust| self.bundles.iter().map(|it| self.check(it, &trust)).collect());
        let outcomes: Vec<_> = match checked {
            Ok(outcomes) => outcomes,
            Err(error) => return self.standard.wrong_call(&error),
        };
        let verified: Vec<_> = outcomes.iter().flatten().collect();
        for (path, outcome) in self.bundles.iter().zip(&outcomes) {
            if outcomes.len() > 1 && !self.standard.json {
                println!("\n== {} ==", text::one_line(&path.display().to_string()));
            }
            match (outcome, self.standard.json) {
                (Ok(report), true) => println!("{}", with_code("VERIFIED", report)),
                (Ok(report), false) => print(report, newest_successor(report, &verified)),
                (Err(failure), true) => println!("{}", json!(failure)),
                (Err(Failure { code, message }), false) => {
                    println!("NOT VERIFIED ({code})\n{}\n{}", text::one_line(message), code.advice());
                }
            }
        }
        super::exit_code(verified.len() == outcomes.len())
    }

    fn check(&self, path: &Path, trust: &Trust) -> Result<Result<Report, Failure>> {
        anyhow::ensure!(
            !path.join(export::INDEX).exists(),
            "That folder holds several receipts. Check it with: countersign audit verify"
        );
        let report =
            folder::load(path)?.and_then(|bundle| receipt::verify(&bundle, trust, self.standard.requirement()));
        Ok(match report {
            Ok(report) if self.standard.requires_witnesses() => report.require_witnessed().map(|()| report),
            other => other,
        })
    }
}

/// One JSON object: `code`, and then the members of `rest`.
pub fn with_code(code: &str, rest: &impl Serialize) -> Value {
    let members = json!(rest).as_object().cloned().unwrap_or_default();
    Value::Object([("code".to_owned(), code.into())].into_iter().chain(members).collect())
}

fn newest_successor<'a>(Report { manifest, .. }: &Report, all: &[&'a Report]) -> Option<&'a Report> {
    let follows =
        |other: &&Report| other.manifest.incident == manifest.incident && other.manifest.number > manifest.number;
    all.iter()
        .copied()
        .filter(follows)
        .max_by_key(|other| other.manifest.number)
        .filter(|_| manifest.incident.is_some())
}

/// Prints nothing if there are no lines.
pub fn section(heading: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) {
    let mut lines = lines.into_iter().peekable();
    if lines.peek().is_some() {
        println!("\n{heading}");
    }
    lines.for_each(|line| println!("  {}", line.as_ref()));
}

fn print(report @ Report { manifest, key, state, .. }: &Report, successor: Option<&Report>) {
    println!("VERIFIED");
    let mut warnings = Vec::new();
    if let Some(Report { manifest, remarks, .. }) = successor {
        warnings.push(format!("Receipt {}, among these files, succeeds this one. Go by that.", manifest.number));
        let withdrawals = remarks.iter().filter(|remark| remark.kind == RemarkKind::MemoryWithdrawn);
        warnings
            .extend(withdrawals.filter(|remark| !report.remarks.contains(remark)).map(|remark| remark.text.clone()));
    } else if manifest.open {
        warnings.push("The incident had not ended. Ask for its newest receipt to see what happened next.".into());
    }
    section("Take note", warnings.iter().chain(report.remarks.iter().map(|remark| &remark.text)));
    section("What was proved", &report.proven);
    section("What is only the server's word", &report.not_proven);

    let about = match manifest.incident.zip(*state) {
        Some((incident, state)) => {
            format!("incident {incident}, which {} {state}", if manifest.open { "was" } else { "ended" })
        }
        None => "changes to the team's people, tokens and rules".into(),
    };
    let facts = [
        Some(format!("Receipt {} for {about}.", manifest.number)),
        Some(format!("Issued {} and signed by the trusted key {key}.", manifest.issued_at)),
        manifest.supersedes.map(|_| "It replaces an earlier receipt for this incident.".into()),
        report.redacted.then(|| "Names and free text are left out, or have been erased.".into()),
    ];
    section("About it", facts.into_iter().flatten());
    section("What happened", &report.story);
}
