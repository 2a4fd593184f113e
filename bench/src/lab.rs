//! What the groups share: programs, directories, and how often to repeat.

use std::cell::Cell;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

#[derive(clap::Args)]
pub(crate) struct Choice {
    /// Run only the parts whose names, as shown on stderr, hold this text; may be repeated
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// Leave out the parts whose names hold this text; may be repeated
    #[arg(long, value_name = "TEXT")]
    skip: Vec<String>,
}

/// Counts of parts so far.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub run: usize,
    pub skipped: usize,
    pub failed: usize,
}

pub(crate) struct Lab {
    programs: PathBuf,
    peers: PathBuf,
    quick: bool,
    choice: Choice,
    tally: Cell<Tally>,
}

impl Lab {
    pub(crate) fn new(peers: PathBuf, quick: bool, choice: Choice) -> Result<Self> {
        let programs = std::env::current_exe()?.parent().context("no directory")?.into();
        Ok(Self { programs, peers, quick, choice, tally: Cell::default() })
    }

    /// A program that was built with this one.
    pub(crate) fn program(&self, name: &str) -> String {
        self.programs.join(name).display().to_string()
    }

    /// A file of the installed peers.
    pub(crate) fn peer(&self, name: &str) -> String {
        self.peers.join(name).display().to_string()
    }

    /// The scripted agent's command.
    pub(crate) fn agent(&self, flags: &[&str]) -> Vec<String> {
        let flags = flags.iter().map(|&flag| flag.into());
        [self.program("scripted-agent")].into_iter().chain(flags).collect()
    }

    /// How many times to do what a full run does `full` times.
    pub(crate) fn times(&self, full: usize) -> usize {
        if self.quick { full.div_ceil(5) } else { full }
    }

    pub(crate) fn is_quick(&self) -> bool {
        self.quick
    }

    pub(crate) fn is_chosen(&self, part: &str) -> bool {
        let Choice { only, skip } = &self.choice;
        let matches = |text: &String| part.to_lowercase().contains(&text.to_lowercase());
        (only.is_empty() || only.iter().any(matches)) && !skip.iter().any(matches)
    }

    /// Runs a part unless it is filtered out. One that fails doesn't stop the others.
    pub(crate) fn part<T>(&self, name: &str, run: impl FnOnce() -> Result<T>) -> Option<T> {
        if !self.is_chosen(name) {
            self.tally.update(|it| Tally { skipped: it.skipped + 1, ..it });
            return None;
        }
        eprintln!("{name}");
        self.tally.update(|it| Tally { run: it.run + 1, ..it });
        let outcome = run().inspect_err(|error| {
            eprintln!("FAILED {name}: {error:#}");
            self.tally.update(|it| Tally { failed: it.failed + 1, ..it });
        });
        outcome.ok()
    }

    pub(crate) fn tally(&self) -> Tally {
        self.tally.get()
    }
}

/// A home and an empty workspace, so that subjects share no state.
pub(crate) struct Home {
    root: TempDir,
    pub variables: Vec<(String, String)>,
}

impl Home {
    pub(crate) fn new() -> Result<Self> {
        let root = TempDir::new()?;
        std::fs::create_dir(root.path().join("work"))?;
        Ok(Self { root, variables: Vec::new() })
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().context("no directory")?)?;
        std::fs::write(&path, content)?;
        Ok(path)
    }

    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("work")).env("HOME", self.root.path());
        command.env("ACP_LLM_STATE_DIR", self.path("state")).envs(self.variables.iter().cloned());
        command
    }

    /// Makes the workspace a git repository that holds at least so many files.
    pub(crate) fn commit_files(&self, count: usize) -> Result<()> {
        let name = |index: usize| format!("work/notes-{}/{index}.txt", index / 100);
        if self.path(name(count - 1)).exists() {
            return Ok(());
        }
        for index in 0..count {
            self.write(&name(index), "A note.\n")?;
        }
        let author = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"];
        for words in [&["init"][..], &["add", "."], &["commit", "--message", "Add notes"]] {
            let output = self.command("git").args(author).args(words).output()?;
            ensure!(output.status.success(), "git: {}", String::from_utf8_lossy(&output.stderr));
        }
        Ok(())
    }

    /// The end of a log, for an error.
    pub(crate) fn tail(&self, name: &str) -> String {
        let log = std::fs::read_to_string(self.path(name)).unwrap_or_default();
        log[log.floor_char_boundary(log.len().saturating_sub(600))..].into()
    }
}

/// Words as one line that a shell would split again.
pub(crate) fn command_line(words: &[String]) -> String {
    let quoted = words.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''")));
    quoted.collect::<Vec<_>>().join(" ")
}
