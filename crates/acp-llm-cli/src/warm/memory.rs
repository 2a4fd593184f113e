//! How much memory a background process costs.

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// What is resident in this process and in all that descend from it.
pub(super) fn of_our_tree() -> u64 {
    let Ok(mut system) = System::new() else { return 0 };
    let memory = ProcessRefreshKind::nothing().with_memory().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, memory);
    let ancestors = |id| std::iter::successors(Some(id), |id| system.process(*id)?.parent());
    let is_ours = |id: Pid| ancestors(id).take(64).any(|it| it.as_u32() == std::process::id());
    system.processes().iter().filter(|(id, _)| is_ours(**id)).map(|(_, it)| it.memory()).sum()
}
