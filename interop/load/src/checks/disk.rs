//! A disk that is really full, or read-only. `run` gives these checks a mount namespace.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;
use std::process::{Command, Output};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::{blank, check_it_answers};
use crate::conversation::{Dialect, Entry};
use crate::gateway::{Launch, entries};
use crate::program;
use crate::soak::told;

const FULL: &str = "No space left on device";
const READ_ONLY: &str = "Read-only file system";
const FIRST_PROMPT: &str = "@@echo kept";

struct Disk(TempDir);

pub(crate) fn a_full_disk_loses_nothing() -> Result<()> {
    let disk = Disk::new()?;
    succeeded(disk.ask(FIRST_PROMPT)?)?;
    let filler = disk.fill()?;
    disk.check_writes_fail(FULL)?;
    fs::remove_file(filler)?;
    // Here the disk fills between the prompt and the end of the turn.
    disk.check_refusal(disk.ask("@@big 2000000")?, FULL)?;
    disk.check_session_goes_on()
}

pub(crate) fn a_read_only_disk_loses_nothing() -> Result<()> {
    let disk = Disk::new()?;
    succeeded(disk.ask(FIRST_PROMPT)?)?;
    disk.mount(&["-o", "remount,ro"])?;
    disk.check_writes_fail(READ_ONLY)?;
    // With its key in a variable, the gateway keeps nothing there.
    let env = vec![("ACP_LLM_STATE_DIR".into(), disk.0.path().display().to_string())];
    check_it_answers(&Launch { env, ..Launch::scripted("")? }.start()?)?;
    disk.mount(&["-o", "remount,rw"])?;
    disk.check_session_goes_on()
}

pub(crate) fn the_gateway_outlasts_a_full_temporary_directory() -> Result<()> {
    let disk = Disk::new()?;
    let launch = Launch { temporary: Some(disk.0.path().into()), ..Launch::scripted("")? };
    let mut gateway = launch.start()?;
    // A directory takes no blocks here, only an inode.
    let filler = disk.0.path().join("filler");
    let refusal =
        (0..100).find_map(|index| fs::create_dir_all(filler.join(index.to_string())).err());
    ensure!(refusal.is_some_and(|it| it.kind() == ErrorKind::StorageFull), "the disk is not full");
    blank(Dialect::Chat).and("hello").send(&gateway.caller())?.failure()?.check(500, FULL)?;
    fs::remove_dir_all(filler)?;
    check_it_answers(&gateway)?;
    gateway.stop()
}

impl Disk {
    fn new() -> Result<Self> {
        let disk = Self(TempDir::new()?);
        disk.mount(&["-t", "tmpfs", "-o", "size=256k,nr_inodes=64", "tmpfs"]).map(|()| disk)
    }

    fn mount(&self, args: &[&str]) -> Result<()> {
        succeeded(Command::new("mount").args(args).arg(self.0.path()).output()?).map(drop)
    }

    fn fill(&self) -> Result<PathBuf> {
        let path = self.0.path().join("filler");
        let refusal = io::copy(&mut io::repeat(1).take(1 << 20), &mut File::create(&path)?).err();
        ensure!(
            refusal.is_some_and(|it| it.kind() == ErrorKind::StorageFull),
            "the disk is not full"
        );
        Ok(path)
    }

    /// Runs `acp-llm` with this disk as its state directory.
    fn run(&self, args: &[&str]) -> Result<Output> {
        let mut command = Command::new("timeout");
        command.arg("60").arg(program("acp-llm")?).args(args);
        command.env("ACP_LLM_COMMAND", format!("'{}'", program("scripted-agent")?.display()));
        Ok(command.env("ACP_LLM_STATE_DIR", self.0.path()).output()?)
    }

    fn ask(&self, prompt: &str) -> Result<Output> {
        self.run(&["ask", "--plain", "--session", "work", prompt])
    }

    fn check_writes_fail(&self, cause: &str) -> Result<()> {
        let stored = || -> Result<Vec<_>> {
            let paths = entries(&self.0.path().join("sessions"))?.into_iter();
            paths.map(|path| Ok((fs::read(&path)?, path))).collect()
        };
        let before = stored()?;
        self.check_refusal(self.ask("@@echo lost")?, cause)?;
        ensure!(stored()? == before, "the stored files have changed");
        let shown = succeeded(self.run(&["sessions", "show", "work"])?)?;
        ensure!(shown.contains("kept"), "the session cannot be read: {shown}");
        self.check_refusal(self.run(&["serve", "--port", "0"])?, cause)?;
        ensure!(!self.0.path().join("gateway-key").exists(), "half a key is left");
        Ok(())
    }

    fn check_refusal(&self, output: Output, cause: &str) -> Result<()> {
        let said = String::from_utf8_lossy(&output.stderr);
        let is_clear = said.contains(cause) && said.contains(&*self.0.path().to_string_lossy());
        ensure!(output.status.code() == Some(1) && is_clear, "{}: {said}", output.status);
        Ok(())
    }

    fn check_session_goes_on(&self) -> Result<()> {
        let mut wanted = blank(Dialect::Chat).and(FIRST_PROMPT);
        wanted.entries.push(Entry::Assistant("kept".into()));
        told::check_report(&wanted.and("@@history"), &succeeded(self.ask("@@history")?)?)
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        _ = Command::new("umount").arg(self.0.path()).status();
    }
}

fn succeeded(output: Output) -> Result<String> {
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
