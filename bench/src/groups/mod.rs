//! The benchmarks.

mod agents;
mod features;
mod peers;
mod promises;
mod replay;
mod sdk;
mod wide;

use anyhow::Result;

use crate::lab::Lab;
use crate::report::Section;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Group {
    /// Beside the peers, on the scripted agent
    Peers,
    /// Beside acpbox, on the real agents and the scripted model
    Agents,
    /// The npm package beside other providers of the AI SDK
    Sdk,
    /// Limits that hold without a peer
    Promises,
    /// Each feature through each interface, at three sizes
    Wide,
}

impl Group {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Peers => "peers",
            Self::Agents => "agents",
            Self::Sdk => "sdk",
            Self::Promises => "promises",
            Self::Wide => "wide",
        }
    }

    pub(crate) fn run(self, lab: &Lab) -> Section {
        match self {
            Self::Peers => peers::run(lab),
            Self::Agents => agents::run(lab),
            Self::Sdk => sdk::run(lab),
            Self::Promises => promises::run(lab),
            Self::Wide => wide::run(lab),
        }
    }
}

/// Measures each of `N` subjects in each round, so that a slow spell of the machine hits them all.
/// A different one goes first each time.
fn interleave<const N: usize, T>(
    rounds: usize,
    mut measure: impl FnMut(usize) -> Result<T>,
) -> Result<[Vec<T>; N]> {
    let mut results: [Vec<T>; N] = std::array::from_fn(|_| Vec::new());
    for index in (0..rounds).flat_map(|round| (round..round + N).map(|index| index % N)) {
        results[index].push(measure(index)?);
    }
    Ok(results)
}
