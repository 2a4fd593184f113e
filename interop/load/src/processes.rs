//! What `/proc` says of the sandbox's processes.

use std::fs;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result};
pub(crate) use rustix::process::Signal;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Process(pub u32);

/// A child that ends with its owner.
pub(crate) struct Owned(pub Child);

impl Owned {
    pub(crate) fn spawn(command: &mut Command) -> Result<Self> {
        let child = command.spawn();
        Ok(Self(child.with_context(|| format!("cannot start {:?}", command.get_program()))?))
    }

    pub(crate) fn process(&self) -> Process {
        Process(self.0.id())
    }

    pub(crate) fn kill(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Process {
    /// Zombies too.
    pub(crate) fn all() -> Vec<Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|it| it.file_name().to_str()?.parse().ok().map(Self)).collect()
    }

    pub(crate) fn descendants(self) -> Vec<Self> {
        let parents: Vec<_> = Self::all().into_iter().map(|it| (it, it.stat(4).ok())).collect();
        let (mut found, mut at) = (vec![self], 0);
        while let Some(parent) = found.get(at).map(|it| u64::from(it.0)) {
            found.extend(parents.iter().filter(|(_, of)| *of == Some(parent)).map(|(it, _)| *it));
            at += 1;
        }
        found.split_off(1)
    }

    /// Empty once it has exited.
    pub(crate) fn command_line(self) -> String {
        self.read("cmdline").unwrap_or_default().replace('\0', " ")
    }

    pub(crate) fn name(self) -> String {
        self.read("comm").unwrap_or_default().trim().into()
    }

    pub(crate) fn signal(self, signal: Signal) -> Result<()> {
        let pid = rustix::process::Pid::from_raw(self.0.try_into()?).context("no process id")?;
        Ok(rustix::process::kill_process(pid, signal)?)
    }

    /// Its own, without its children's.
    pub(crate) fn cpu_time(self) -> Result<Duration> {
        const TICK_MS: u64 = 10;
        Ok(Duration::from_millis((self.stat(14)? + self.stat(15)?) * TICK_MS))
    }

    pub(crate) fn memory(self) -> Result<u64> {
        self.status_bytes("VmRSS:")
    }

    pub(crate) fn peak_memory(self) -> Result<u64> {
        self.status_bytes("VmHWM:")
    }

    pub(crate) fn descriptors(self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.0))?.count())
    }

    fn status_bytes(self, key: &str) -> Result<u64> {
        let status = self.read("status")?;
        let line =
            status.lines().find_map(|line| line.strip_prefix(key)).context("it has ended")?;
        Ok(line.trim().trim_end_matches(" kB").parse::<u64>()? * 1024)
    }

    /// Fields are numbered as in proc_pid_stat(5).
    fn stat(self, field: usize) -> Result<u64> {
        let stat = self.read("stat")?;
        let value = stat.rsplit_once(") ").and_then(|(_, rest)| rest.split(' ').nth(field - 3));
        Ok(value.context("a short stat line")?.parse()?)
    }

    fn read(self, file: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(format!("/proc/{}/{file}", self.0))?).into())
    }
}
