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

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use groups::Group;
use lab::Lab;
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
        /// Run only the parts whose names, as shown on stderr, hold this text
        #[arg(long, value_name = "TEXT", conflicts_with = "write")]
        only: Option<String>,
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
        Role::Run { groups, quick, write, only, peers, docs } => {
            let is_isolated = std::env::var_os("ACP_LLM_SANDBOX").is_some();
            ensure!(is_isolated, "the benchmarks need interop/sandbox: start them with bench/run");
            let lab = Lab::new(peers, quick, only)?;
            for group in if groups.is_empty() { Group::value_variants() } else { &groups } {
                let (machine, began) = (report::machine()?, Instant::now());
                let (parts_before, section) = (lab.parts(), group.run(&lab));
                if lab.parts() == parts_before {
                    continue;
                }
                let seconds = began.elapsed().as_secs();
                let text = format!("{}\n{machine} The group took {seconds} s.\n", section.markdown);
                println!("## {}\n\n{text}", group.name());
                if write && lab.failures() == 0 {
                    report::publish(&docs, group.name(), &text, section.chart.as_deref())?;
                }
            }
            if quick {
                println!("A quick run warms nothing up: its ratios and verdicts mean little.");
            }
            ensure!(lab.parts() > 0, "no part has that text in its name; --quick lists them all");
            ensure!(lab.failures() == 0, "{} parts failed; see above", lab.failures());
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
