//! Benchmarks of acp-llm beside its peers. `bench/run` starts them in the sandbox;
//! docs/performance.md has the method.

#![cfg(target_os = "linux")]

mod groups;
mod http;
mod lab;
mod meter;
mod report;
mod subjects;
mod turn;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use groups::{Group, Table};
use lab::{Choice, Lab};
use subjects::{floor, worker};

#[derive(Parser)]
enum Role {
    /// Run groups of benchmarks
    #[command(override_usage = "bench/run [OPTIONS] [GROUPS]...")]
    Run {
        /// The groups to run [default: all]
        groups: Vec<Group>,
        /// Repeat little: this shows that each row works, not how fast it is
        #[arg(long, conflicts_with = "write")]
        quick: bool,
        /// Put the tables into docs/performance.md, and draw its chart
        #[arg(long)]
        write: bool,
        #[command(flatten)]
        choice: Choice,
        #[arg(long, env = "BENCH_PEERS", hide = true)]
        peers: PathBuf,
        #[arg(long, env = "BENCH_DOCS", hide = true)]
        docs: PathBuf,
    },
    /// Take turns from stdin, and report on each to stdout
    Worker { kind: worker::Kind, agent: Vec<String> },
    /// Print an agent's answer to one prompt, by a bare loop
    Floor { agent: String, prompt: String },
    /// Run a command, then write its peak memory in kilobytes to a file
    Peak { file: PathBuf, program: String, arguments: Vec<String> },
}

/// Plays the role that the program's arguments name.
pub fn run() -> Result<()> {
    match Role::parse() {
        Role::Run { groups, quick, write, choice, peers, docs } => {
            let is_isolated = std::env::var_os("ACP_LLM_SANDBOX").is_some();
            ensure!(is_isolated, "the benchmarks need interop/sandbox: start them with bench/run");
            let lab = Lab::new(peers, quick, choice)?;
            let groups = if groups.is_empty() { Group::value_variants() } else { &groups };
            for table in groups.iter().flat_map(|group| group.tables()) {
                measure(&lab, table, write.then_some(&docs))?;
            }
            if quick {
                println!("A quick run warms nothing up: its ratios and verdicts mean little.");
            }
            let tally = lab.tally();
            ensure!(tally.run > 0, "no part has that text in its name; --quick lists them all");
            ensure!(tally.failed == 0, "{} parts failed; see above", tally.failed);
            Ok(())
        }
        Role::Worker { kind, agent } => worker::serve(kind, &agent),
        Role::Floor { agent, prompt } => floor::print_answer(&agent, &prompt),
        Role::Peak { file, program, arguments } => {
            ensure!(Command::new(&program).args(arguments).status()?.success(), "{program} failed");
            Ok(std::fs::write(file, meter::peak_of_children()?.to_string())?)
        }
    }
}

/// Prints a table, and puts it into the `docs` if there are any.
fn measure(lab: &Lab, (name, run): &Table, docs: Option<&Path>) -> Result<()> {
    let (machine, began, before) = (report::machine()?, Instant::now(), lab.tally());
    let (section, after) = (run(lab), lab.tally());
    if after.run == before.run {
        return Ok(());
    }
    let footer = format!("{machine} The run took {} s.", began.elapsed().as_secs());
    println!("## {name}\n\n{}\n{footer}\n", section.markdown);
    let is_whole = (after.skipped, after.failed) == (before.skipped, before.failed);
    match docs {
        Some(docs) if is_whole || section.has_separate_rows => {
            report::page::publish(docs, name, &section, &footer)?;
        }
        Some(_) => eprintln!("The table {name} is not written, as it lacks some of its parts."),
        None => {}
    }
    Ok(())
}
