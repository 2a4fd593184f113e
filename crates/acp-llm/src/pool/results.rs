//! Learns which tools' calls get results. A program that forces a call only to get structured output
//! never sends one, and its session would wait in vain.

use std::collections::HashMap;

const MOST_TOOLS: usize = 1024;

#[derive(Default)]
pub(super) struct ResultRates(HashMap<String, Counts>);

#[derive(Clone, Copy, Default)]
struct Counts {
    called: u64,
    answered: u64,
}

/// What a turn waits for.
#[derive(Clone, Default)]
pub(crate) struct Awaited {
    pub tools: Vec<String>,
    /// The request made the model call a tool.
    pub was_forced: bool,
}

impl ResultRates {
    pub(super) fn note_calls(&mut self, awaited: &Awaited) {
        if self.0.len() >= MOST_TOOLS {
            self.0.clear();
        }
        awaited.tools.iter().for_each(|tool| self.0.entry(tool.clone()).or_default().called += 1);
    }

    pub(super) fn note_results(&mut self, awaited: &Awaited) {
        awaited.tools.iter().for_each(|tool| self.0.entry(tool.clone()).or_default().answered += 1);
    }

    /// Whether fewer than half of the calls of each of these tools have had a result.
    pub(super) fn are_seldom_answered(&self, awaited: &Awaited) -> bool {
        let counts = awaited.tools.iter().map(|tool| self.0.get(tool).copied().unwrap_or_default());
        counts.into_iter().all(|Counts { called, answered }| answered * 2 < called)
    }
}
