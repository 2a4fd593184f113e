//! Ten times the size costs about ten times the CPU time and the memory.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::blank;
use super::limits::of_length;
use crate::conversation::{Conversation, Dialect};
use crate::gateway::Launch;
use crate::mebibytes;

/// Quadratic work would give 100.
const MOST_RATIO: f64 = 30.0;
/// The kernel counts CPU time in hundredths of a second.
const MEASURABLE_TIME: Duration = Duration::from_millis(100);
/// Less than this may come from memory that the allocator already had.
const MEASURABLE_MIB: f64 = 1.0;

type Shape = fn(Dialect, usize) -> Conversation;

const SHAPES: [(&str, usize, Shape); 4] = [
    ("bytes", 400_000, |dialect, size| blank(dialect).and(&"word ".repeat(size / 5))),
    ("messages", 1000, |dialect, size| of_length(dialect, size).and("hello")),
    ("tools", 100, |dialect, size| blank(dialect).with_tools(size).and("hello")),
    ("chunks", 2000, |dialect, size| {
        blank(dialect).streamed(true).and(&format!("@@chunks {size} 20"))
    }),
];

pub(crate) fn cost_follows_size() -> Result<()> {
    for (unit, size, shape) in SHAPES {
        for dialect in Dialect::ALL {
            let (usual_ms, usual_mib) = cost(&shape(dialect, size))?;
            let (large_ms, large_mib) = cost(&shape(dialect, size * 10))?;
            println!(
                "{dialect:?}, {size} {unit} and ten times that: {usual_ms:.1} and {large_ms:.1} ms, \
                 {usual_mib:.1} and {large_mib:.1} MiB"
            );
            ensure!(large_ms <= usual_ms * MOST_RATIO, "CPU time grows faster than the size");
            let most_mib = usual_mib.max(MEASURABLE_MIB) * MOST_RATIO;
            ensure!(large_mib <= most_mib, "memory grows faster than the size");
        }
    }
    Ok(())
}

/// A new gateway's CPU time for one such request, in ms, and what it adds to its peak, in MiB.
fn cost(conversation: &Conversation) -> Result<(f64, f64)> {
    let gateway = Launch::scripted("[pool]\nspares = false\n")?.start()?;
    let (caller, process) = (gateway.caller(), gateway.process());
    blank(conversation.dialect).with_tools(1).streamed(true).echo(&caller, "warm")?;
    let (time, memory) = (process.cpu_time()?, process.peak_memory()?);
    let send = || conversation.clone().send(&caller)?.answer();
    send()?;
    let (growth, mut sent) = (process.peak_memory()?.saturating_sub(memory), 1);
    while process.cpu_time()? - time < MEASURABLE_TIME && sent < 1000 {
        send()?;
        sent += 1;
    }
    Ok(((process.cpu_time()? - time).as_secs_f64() * 1000.0 / f64::from(sent), mebibytes(growth)))
}
