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
    /// A call of it has waited in vain for longer than the grace.
    was_abandoned: bool,
}

/// What a turn waits for.
#[derive(Clone, Default)]
pub(crate) struct Awaited {
    pub tools: Vec<String>,
    /// The request made the model call a tool.
    pub was_forced: bool,
    /// It named the tool, as a program does that wants only the arguments.
    pub was_named: bool,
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

    pub(super) fn note_abandoned(&mut self, awaited: &Awaited) {
        awaited
            .tools
            .iter()
            .for_each(|it| self.0.entry(it.clone()).or_default().was_abandoned = true);
    }

    /// Whether a result is so unlikely that the turn need not be kept even where there is room.
    pub(super) fn are_given_up(&self, awaited: &Awaited) -> bool {
        let was_abandoned = |tool| self.0.get(tool).is_some_and(|it: &Counts| it.was_abandoned);
        let is_known = awaited.was_named || awaited.tools.iter().all(was_abandoned);
        awaited.was_forced && is_known && self.are_seldom_answered(awaited)
    }

    /// Whether fewer than half of the calls of each of these tools have had a result.
    pub(super) fn are_seldom_answered(&self, awaited: &Awaited) -> bool {
        let counts = awaited.tools.iter().map(|tool| self.0.get(tool).copied().unwrap_or_default());
        counts.into_iter().all(|Counts { called, answered, .. }| answered * 2 < called)
    }
}
