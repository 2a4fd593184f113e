//! The benchmarks.

mod agents;
mod commands;
mod features;
mod peers;
mod promises;
mod recording;
mod replay;
mod sdk;
mod wide;

use std::ops::RangeInclusive;
use std::time::Instant;

use anyhow::Result;

use crate::lab::Lab;
use crate::report::Section;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Group {
    /// The command line beside the vendors' own commands and the bare adapters, on the real agents
    Commands,
    /// Beside acpbox, on the real agents and the scripted model
    Agents,
    /// The npm package beside other providers of the AI SDK
    Sdk,
    /// Beside the peers, on the scripted agent
    Peers,
    /// Limits that hold without a peer
    Promises,
    /// Each feature through each interface, at three sizes
    Wide,
}

/// The name of a table's markers in docs/performance.md, and what measures it.
pub(crate) type Table = (&'static str, fn(&Lab) -> Section);

impl Group {
    pub(crate) fn tables(self) -> &'static [Table] {
        match self {
            Self::Commands => &commands::TABLES,
            Self::Agents => &[("agents", agents::run)],
            Self::Sdk => &[("sdk", sdk::run)],
            Self::Peers => &[("peers", peers::run)],
            Self::Promises => &[("promises", promises::run)],
            Self::Wide => &[("wide", wide::run)],
        }
    }
}

/// Measures each of `N` subjects in each round, so that a slow spell of the machine hits them all.
/// A different one goes first each time.
fn interleave<const N: usize, T>(
    rounds: usize,
    measure: impl FnMut(usize) -> Result<T>,
) -> Result<[Vec<T>; N]> {
    interleave_within(rounds..=rounds, 0, measure)
}

/// The same, for as many of those rounds as begin within so many seconds.
fn interleave_within<const N: usize, T>(
    rounds: RangeInclusive<usize>,
    seconds: u64,
    mut measure: impl FnMut(usize) -> Result<T>,
) -> Result<[Vec<T>; N]> {
    let (mut results, began) = (std::array::from_fn(|_| Vec::new()), Instant::now());
    let is_due = |round: &usize| round < rounds.start() || began.elapsed().as_secs() < seconds;
    for round in (0..*rounds.end()).take_while(is_due) {
        for index in (round..round + N).map(|index| index % N) {
            results[index].push(measure(index)?);
        }
    }
    Ok(results)
}
