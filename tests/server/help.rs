//! `--help` is complete, and its examples are real.

use clap::Command;
use countersign::cli;

fn leaves(command: &Command) -> Vec<&Command> {
    match command.has_subcommands() {
        true => command.get_subcommands().flat_map(leaves).collect(),
        false => vec![command],
    }
}

/// As a shell would split it, up to any redirection.
fn words(line: &str) -> Vec<&str> {
    let line = line.split(" > ").next().unwrap();
    let parts = line.split('"').enumerate();
    parts.flat_map(|(n, part)| if n % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }).collect()
}

#[test]
fn every_argument_is_explained_and_every_command_that_has_any_has_an_example_that_parses() {
    let root = cli::command();
    for command in leaves(&root).into_iter().chain([&root]) {
        let name = command.get_name();
        assert!(command.get_about().is_some(), "{name} does not say what it does");
        for argument in command.get_arguments() {
            assert!(argument.get_help().is_some(), "{name} does not explain {}", argument.get_id());
        }
        let after = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples: Vec<_> = after.lines().filter(|line| line.starts_with("  countersign ")).collect();
        assert!(command.get_arguments().count() == 0 || !examples.is_empty(), "{name} has no example");
        for example in examples {
            cli::command().try_get_matches_from(words(example)).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }
}

#[test]
fn completions_are_generated_for_each_shell() {
    for shell in ["bash", "zsh", "fish"] {
        let output =
            std::process::Command::new(env!("CARGO_BIN_EXE_countersign")).args(["completions", shell]).output();
        assert!(String::from_utf8(output.unwrap().stdout).unwrap().contains("scorecard"), "{shell}");
    }
}
