//! The CPU time and memory of processes, in seconds and bytes.

use std::fs;
use std::process::{Child, Command};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

fn pid(id: u32) -> Pid {
    Pid::from_raw(id.cast_signed())
}

/// User and system time of all the threads of a process, without its children.
pub(crate) fn cpu(id: u32) -> Result<f64> {
    Ok(Duration::from(clock_getcpuclockid(pid(id))?.now()?).as_secs_f64())
}

/// Waits for a child's end without reaping it, so that its clock can still be read.
pub(crate) fn cpu_at_exit(child: &Child) -> Result<f64> {
    waitid(Id::Pid(pid(child.id())), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT)?;
    cpu(child.id())
}

fn status(id: u32, field: &str) -> Result<String> {
    let status = fs::read_to_string(format!("/proc/{id}/status"))?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
    value.map(Into::into).with_context(|| format!("process {id} has no {field}"))
}

pub(crate) fn peak(id: u32) -> Result<f64> {
    Ok(status(id, "VmHWM")?.parse::<f64>()? * 1024.0)
}

/// In kilobytes, of the largest descendant that has ended.
pub(crate) fn peak_of_children() -> Result<i64> {
    Ok(getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss())
}

/// Every process of the sandbox, which shows no others.
fn processes() -> Result<Vec<u32>> {
    let entries = fs::read_dir("/proc")?.flatten();
    Ok(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
}

fn family(id: u32) -> Result<Vec<u32>> {
    let mut found = vec![id];
    for other in processes()? {
        if status(other, "PPid").is_ok_and(|parent| parent == id.to_string()) {
            found.extend(family(other)?);
        }
    }
    Ok(found)
}

/// The resident memory of a process and its descendants, but for the scripted agent.
pub(crate) fn resident(id: u32) -> Result<f64> {
    let own = |&id: &u32| status(id, "Name").is_ok_and(|name| name != "scripted-agent");
    resident_of(family(id)?.into_iter().filter(own))
}

fn resident_of(ids: impl Iterator<Item = u32>) -> Result<f64> {
    let sizes = ids.filter_map(|id| status(id, "VmRSS").ok());
    sizes.map(|size| Ok(size.parse::<f64>()? * 1024.0)).sum()
}

/// The processes that there were at some moment.
pub(crate) struct Census(Vec<u32>);

impl Census {
    pub(crate) fn take() -> Result<Self> {
        processes().map(Self)
    }

    /// This finds a process that has left its parent, too.
    fn newcomers(&self) -> Result<impl Iterator<Item = u32>> {
        Ok(processes()?.into_iter().filter(|id| !self.0.contains(id)))
    }

    /// The resident memory of those that have started since.
    pub(crate) fn resident_since(&self) -> Result<f64> {
        resident_of(self.newcomers()?)
    }
}

/// Runs `work`, and kills what it has started when it ends or after `limit`. That ends a hang,
/// which would otherwise hold up the other parts.
pub(crate) fn contain<T>(limit: Duration, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (census, (working, ended)) = (Census::take()?, mpsc::channel::<()>());
    let watcher = thread::spawn(move || {
        let is_late = ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout);
        for id in census.newcomers().into_iter().flatten() {
            kill(pid(id), Signal::SIGKILL).ok();
        }
        is_late
    });
    let outcome = work();
    drop(working);
    ensure!(watcher.join().is_ok_and(|is_late| !is_late), "it took over {} s", limit.as_secs());
    outcome
}

/// Runs a subject that keeps nothing, and then waits for whatever is still ending behind it.
pub(crate) fn to_its_end<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let census = Census::take()?;
    let (outcome, began) = (work()?, Instant::now());
    while census.newcomers()?.next().is_some() && began.elapsed() < Duration::from_secs(3) {
        sleep(Duration::from_millis(10));
    }
    Ok(outcome)
}

/// Waits until the sandbox uses under a tenth of a core, so that what one subject does after its
/// turn is not charged to the next.
pub(crate) fn settle() -> Result<()> {
    let window = Duration::from_millis(250);
    let total = || anyhow::Ok(processes()?.into_iter().filter_map(|id| cpu(id).ok()).sum::<f64>());
    let mut calm = 0;
    let began = Instant::now();
    while calm < 2 && began.elapsed() < Duration::from_secs(10) {
        let before = total()?;
        sleep(window);
        calm = if (total()? - before).abs() < window.as_secs_f64() / 10.0 { calm + 1 } else { 0 };
    }
    Ok(())
}

/// Runs `work`, and all that it starts, on one core. The same work then takes the same CPU time;
/// on two, that depends on what runs beside it and on how often it is woken.
pub(crate) fn on_one_core<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (all, mut one) = (sched_getaffinity(pid(0))?, CpuSet::new());
    one.set(sched_getcpu()?)?;
    sched_setaffinity(pid(0), &one)?;
    let outcome = work();
    sched_setaffinity(pid(0), &all)?;
    outcome
}

/// A child that ends, with its descendants, when this is dropped.
pub(crate) struct Running(pub Child);

impl Running {
    pub(crate) fn start(command: &mut Command) -> Result<Self> {
        let child = command.spawn();
        child.map(Self).with_context(|| format!("cannot start {:?}", command.get_program()))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let family = family(self.0.id()).unwrap_or_default();
        kill(pid(self.0.id()), Signal::SIGTERM).ok();
        let began = Instant::now();
        while cpu(self.0.id()).is_ok()
            && status(self.0.id(), "State").is_ok_and(|state| state != "Z")
            && began.elapsed() < Duration::from_secs(2)
        {
            sleep(Duration::from_millis(2));
        }
        // The peers leave their agents behind.
        for id in family {
            kill(pid(id), Signal::SIGKILL).ok();
        }
        self.0.wait().ok();
    }
}
