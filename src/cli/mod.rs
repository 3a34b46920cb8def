//! The command line. Exit status: 0 done, 1 failed or not verified, 2 wrong call.

mod agents;
mod audit;
mod backup;
mod catalog;
mod doctor;
mod eval;
mod init;
mod intake;
mod keys;
mod log;
mod memory;
mod options;
mod policy;
mod responders;
mod runner;
mod serve;
mod sources;
mod table;
mod tenant;
mod token;
mod user;
mod verify;
mod witness;

use std::{process::ExitCode, str::FromStr};

use anyhow::Result;
use authority::Unreadable;
use clap::{
    CommandFactory, Parser, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
    error::ContextKind,
};

use self::options::Options;
use crate::monitoring::Output;

const EXAMPLES: &str = "Examples:
  countersign demo
  countersign serve --public-url https://countersign.example.com
  countersign user invite \"Night shift\" --role operator
  countersign verify receipt.zip --trust trust.json";

/// An incident control room where agents propose and people countersign.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Try Countersign on a simulated service
    Demo(serve::Demo),
    /// Write first settings and a catalogue, from the Prometheus that you have
    Init(init::Init),
    /// Run the server
    Serve(serve::Serve),
    /// Run approved scripts on this host
    Runner(runner::Runner),
    /// Check a receipt offline
    Verify(verify::Verify),
    /// Cosign a server's log of receipts, from a machine of your own
    Witness(witness::Witness),
    /// Try each configured connection, and say how to mend it
    Doctor(doctor::Doctor),
    /// Invite people, and set their roles
    #[command(subcommand)]
    User(user::User),
    /// Show the team's approval policy, or lift a part that has locked people out
    #[command(subcommand)]
    Policy(policy::Policy),
    /// Tokens for agents, alert sources, runners and auditors
    #[command(subcommand)]
    Token(token::Token),
    /// Try out what a sender's payload would do
    #[command(subcommand)]
    Intake(intake::Intake),
    /// Agents' scorecards, budgets and objectives
    #[command(subcommand)]
    Agents(agents::Agents),
    /// The built-in responders' roles and skills
    #[command(subcommand)]
    Responders(responders::Responders),
    /// Separate teams on one server
    #[command(subcommand)]
    Tenant(tenant::Tenant),
    /// Check and apply the files that describe services and actions
    #[command(subcommand)]
    Catalog(catalog::Catalog),
    /// Pin the tools of outside MCP servers
    #[command(subcommand)]
    Sources(sources::Sources),
    /// Import and export postmortems and runbooks
    #[command(subcommand)]
    Memory(memory::Memory),
    /// The keys that sign receipts
    #[command(subcommand)]
    Keys(keys::Keys),
    /// The log of receipts, and its witnesses
    #[command(subcommand)]
    Log(log::Log),
    /// Export a period's receipts, check them offline, or recheck the stored ledger
    #[command(subcommand)]
    Audit(audit::Audit),
    /// Write the private Postgres, the keys and the archive to one file
    Backup(backup::Backup),
    /// Fill a new data folder from a backup, and recheck it
    Restore(backup::Restore),
    /// Measure a model on the drills, and how suspects and memories are found
    #[command(subcommand)]
    Eval(eval::Eval),
    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  countersign completions bash > ~/.local/share/bash-completion/completions/countersign"
    )]
    Completions {
        /// The shell to print them for
        shell: clap_complete::Shell,
    },
}

/// Every command, with its arguments and help.
pub fn command() -> clap::Command {
    Cli::command()
}

pub fn main() -> ExitCode {
    let Cli { options, command } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            verify::report_wrong_call(&error);
            in_own_words(error).exit()
        }
    };
    // Piped into `head`, say, a command has simply been told that it has said enough.
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.payload_as_str() {
        Some(message) if message.starts_with("failed printing to stdout: Broken pipe") => std::process::exit(141),
        _ => report_panic(panic),
    }));

    let outcome = Output::from_env().and_then(|_output| {
        let runtime = tokio::runtime::Runtime::new()?;
        let outcome = runtime.block_on(run(&options, command));
        // A model that is still loading need not be waited for.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

/// Rewords what the standard library says of a number that it cannot read.
fn in_own_words(error: clap::Error) -> clap::Error {
    let fault = std::error::Error::source(&error).and_then(|cause| cause.downcast_ref::<std::num::ParseIntError>());
    match (fault, error.get(ContextKind::InvalidArg), error.get(ContextKind::InvalidValue)) {
        (Some(fault), Some(flag), Some(value)) => {
            let why = crate::model::text::why_unreadable(fault, &value.to_string());
            command().error(error.kind(), format!("invalid value '{value}' for '{flag}': {why}"))
        }
        _ => error,
    }
}

async fn run(options: &Options, command: Command) -> Result<ExitCode> {
    match command {
        Command::Verify(command) => return Ok(command.run()),
        Command::Doctor(command) => return command.run(options).await,
        Command::Catalog(command) => return command.run(options).await,
        Command::Memory(command) => return command.run(options).await,
        Command::Audit(command) => return command.run(options).await,
        Command::Eval(command) => return command.run(options).await,
        Command::Restore(command) => return command.run(options).await,
        Command::Backup(command) => command.run(options).await?,
        Command::Demo(command) => command.run(options).await?,
        Command::Init(command) => command.run(options).await?,
        Command::Serve(command) => command.run(options).await?,
        Command::Runner(command) => command.run().await?,
        Command::Witness(command) => command.run().await?,
        Command::Log(command) => options.in_tenant(async |app, tenant| command.run(app, tenant).await).await?,
        Command::User(command) => {
            options.in_tenant(async |app, tenant| command.run(&app.workflow, tenant).await).await?;
        }
        Command::Policy(command) => {
            options.in_tenant(async |app, tenant| command.run(&app.workflow, tenant).await).await?;
        }
        Command::Token(command) => {
            options.in_tenant(async |app, tenant| command.run(&app.workflow, tenant).await).await?;
        }
        Command::Agents(command) => {
            options.in_tenant(async |app, tenant| command.run(&app.workflow, tenant).await).await?;
        }
        Command::Tenant(command) => options.with_app(async |app| command.run(&app.workflow).await).await?,
        Command::Intake(command) => command.run(options).await?,
        Command::Sources(command) => command.run(options).await?,
        Command::Responders(command) => command.run(options).await?,
        Command::Keys(command) => command.run(options).await?,
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut self::command(), "countersign", &mut std::io::stdout());
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Reads one of these words, and lists them in the help.
fn one_of<T>(words: &[T]) -> impl TypedValueParser<Value = T>
where
    T: Clone + ToString + FromStr<Err = Unreadable> + Send + Sync + 'static,
{
    PossibleValuesParser::new(words.iter().map(ToString::to_string)).try_map(|word| word.parse::<T>())
}
