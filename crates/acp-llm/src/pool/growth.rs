//! Measures how much a process has grown since it was warm.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// It is measured only this often, so it is retired well before it has doubled.
const MOST_GROWTH_PERCENT: u64 = 60;
const LEAST_GROWTH_BYTES: u64 = 64 << 20;
const LEAST_INTERVAL: Duration = Duration::from_millis(50);
/// A process with fewer sessions has grown by its conversations, which a new one would do too.
const LEAST_SESSIONS: usize = 4;

#[derive(Default)]
pub(super) struct Growth {
    /// When it was last measured, and how many sessions it had opened by then.
    measured: Option<(Instant, usize)>,
    /// The size of each process of its tree when it was warm. Any that come later belong to one
    /// session, and end with it.
    warm: HashMap<Pid, u64>,
}

impl Growth {
    /// Whether it is to be measured now. That is first due when a second session has answered.
    pub(super) fn take_turn(&mut self, opened: usize) -> bool {
        let is_due = match self.measured {
            None => opened >= 2,
            Some((at, then)) => {
                opened > then.max(LEAST_SESSIONS - 1) && at.elapsed() >= LEAST_INTERVAL
            }
        };
        if is_due {
            self.measured = Some((Instant::now(), opened));
        }
        is_due
    }

    /// It blocks.
    pub(super) fn is_too_much(&mut self, root: u32) -> bool {
        if self.warm.is_empty() {
            self.warm = tree_sizes(root);
            return false;
        }
        let known: Vec<_> = self.warm.keys().copied().collect();
        let Some(system) = measure(ProcessesToUpdate::Some(&known)) else { return false };
        let sizes = system.processes().iter().map(|(id, process)| (*id, process.memory()));
        let (now, warm) = sizes.fold((0, 0), |(now, warm), (id, size)| {
            (now + size, warm + self.warm.get(&id).copied().unwrap_or(size))
        });
        now.saturating_sub(warm) > (warm * MOST_GROWTH_PERCENT / 100).max(LEAST_GROWTH_BYTES)
    }
}

/// What is resident in a process and in all that descend from it. It blocks.
pub fn tree_memory(root: u32) -> u64 {
    tree_sizes(root).values().sum()
}

fn tree_sizes(root: u32) -> HashMap<Pid, u64> {
    let Some(system) = measure(ProcessesToUpdate::All) else { return HashMap::new() };
    let ancestors = |id| std::iter::successors(Some(id), |id| system.process(*id)?.parent());
    let sizes = system.processes().iter().map(|(id, process)| (*id, process.memory()));
    sizes.filter(|(id, _)| ancestors(*id).take(64).any(|it| it.as_u32() == root)).collect()
}

fn measure(which: ProcessesToUpdate<'_>) -> Option<System> {
    let mut system = System::new().ok()?;
    let memory = ProcessRefreshKind::nothing().with_memory().without_tasks();
    system.refresh_processes_specifics(which, true, memory);
    Some(system)
}
