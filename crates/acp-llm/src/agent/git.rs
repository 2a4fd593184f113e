//! Keeps git from writing while it only looks, and from running what a repository's settings name.
//!
//! Agents run git by themselves, and through shells that choose their own PATH. So the agent's
//! variables make every git include a file of ours, whose settings outrank the repository's.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use tokio::time::timeout;

use super::process::command::{self, Command};
use super::{Confinement, install};
use crate::config::Settings;
use crate::profile::Launch;
use crate::types::{Error, Policy, Result};

const FILE: &str = "gitconfig";
const PATIENCE: Duration = Duration::from_secs(20);
const MAX_REPOSITORIES: usize = 1000;

/// A refreshed index is a write, and runs a hook. A submodule's changes are not judged.
const ALWAYS: &str =
    "[core]\nfsmonitor = false\n[diff]\nautoRefreshIndex = false\nsubmodule = short\n";
/// An empty value would be an error, and not git's own comparison.
const PLAIN_DIFF: &str =
    r#"compare() { diff -u -L "a/$1" -L "b/$1" -- "$2" "$5"; return 0; }; compare"#;
/// A filter may encrypt, so whatever stores a file must fail rather than go without it.
const NO_FILTER: &str = "case $GIT_TRACE2_PARENT_NAME in \
    status|status/*|diff|diff/*|log|show|blame|grep|ls-files) cat;; \
    *) echo 'acp-llm runs the filters of a repository only if it is trusted' >&2; exit 1;; esac";

/// How far git is held back.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct GitGuard {
    is_trusted: bool,
    /// A command that changes the repository could be approved.
    may_change: bool,
}

/// Git, as one agent's commands would run it.
pub(crate) struct Git<'a> {
    settings: &'a Settings,
    guard: GitGuard,
    /// None if the agent's git includes no file of ours.
    file: Option<PathBuf>,
}

impl GitGuard {
    pub(crate) fn of(settings: &Settings) -> Option<Self> {
        let session = &settings.session;
        (settings.workspace().is_some() && session.policy != Policy::ApproveAll).then(|| Self {
            is_trusted: session.trusted,
            may_change: settings.call.on_permission.is_some()
                || !session.allowed_commands.is_empty(),
        })
    }

    /// The lines that take the place of a repository's setting, if it names a program.
    fn override_of(self, key: &str, value: &str) -> Option<String> {
        let (section, rest) = key.split_once('.')?;
        let (driver, name) = rest.rsplit_once('.').map_or((None, rest), |it| (Some(it.0), it.1));
        let set = |name: &str, value: &str| format!("{name} = {}\n", quoted(value));
        let lines = match (section, driver, name) {
            ("diff", None, "external") | ("diff", Some(_), "command") => set(name, PLAIN_DIFF),
            ("diff", Some(_), "textconv") => set(name, "cat"),
            ("diff", Some(_), "cachetextconv") => set(name, "false"),
            // Git LFS writes these for itself, and is the user's program.
            ("filter", ..) if LFS_FILTERS.contains(&value) => return None,
            ("filter", Some(_), "clean" | "smudge") => {
                set("clean", NO_FILTER)
                    + &set("smudge", NO_FILTER)
                    + &set("required", &self.may_change.to_string())
            }
            ("filter", Some(_), "process") => {
                set(name, "") + &set("required", &self.may_change.to_string())
            }
            ("lfs", Some(_), "clean" | "smudge" | "path") => set(name, "false"),
            ("gpg", Some("ssh"), "program") => set(name, "ssh-keygen"),
            ("gpg", Some("x509"), "program") => set(name, "gpgsm"),
            ("gpg", _, "program") => set(name, "gpg"),
            _ => return None,
        };
        let driver = driver.map(|name| format!(" {}", quoted(name))).unwrap_or_default();
        Some(format!("[{section}{driver}]\n{lines}"))
    }
}

const LFS_FILTERS: [&str; 3] =
    ["git-lfs filter-process", "git-lfs clean -- %f", "git-lfs smudge -- %f"];

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

impl<'a> Git<'a> {
    /// `files` is the directory of the agent's files, if we started it. None if git may do anything.
    pub(crate) fn new(settings: &'a Settings, files: Option<&Path>) -> Option<Self> {
        Some(Self { settings, guard: GitGuard::of(settings)?, file: files.map(|it| it.join(FILE)) })
    }

    /// The text of our file, for the workspace as it is now.
    pub(super) async fn setup(&self) -> Result<String> {
        let workspace = self.settings.workspace().unwrap_or(".".as_ref());
        // Otherwise a patch would also show the files of the repository that are outside.
        let relative =
            if workspace.join(".git").exists() { "" } else { "[diff]\nrelative = true\n" };
        Ok([ALWAYS, relative, &self.overrides(workspace).await?.concat()].concat())
    }

    pub(super) fn add_to(&self, launch: &mut Launch, setup: String) {
        launch.files.insert(FILE.into(), setup.into());
        launch.env.extend(self.variables().into_iter().map(|(name, it)| (name.into(), it.into())));
        launch.unset_env.push("GIT_TRACE2_PARENT_NAME".into());
    }

    /// Brings our file up to date, for a command in `directory`.
    pub(crate) async fn disarm(&self, directory: &Path) -> Result<()> {
        let overrides = self.overrides(directory).await?;
        let Some(file) = &self.file else {
            return Err(self.unchecked("acp-llm did not start this agent"));
        };
        let add = || {
            // A confined agent could put a link there, and have us write where it cannot.
            if dunce::canonicalize(file)? != *file {
                return Err(std::io::Error::other(format!("{} is a link", file.display())));
            }
            let written = fs::read_to_string(file)?;
            let missing: String =
                overrides.into_iter().filter(|it| !written.contains(it)).collect();
            OpenOptions::new().append(true).open(file)?.write_all(missing.as_bytes())
        };
        add().map_err(|cause| self.unchecked(&cause.to_string()))
    }

    /// What git prints, or None if it fails or is not installed.
    pub(crate) async fn output(&self, directory: &Path, args: &[&str]) -> Result<Option<String>> {
        let path = self.settings.variable("PATH").unwrap_or_default();
        let outside: Vec<_> = std::env::split_paths(&path)
            .filter(|it| {
                it.is_absolute() && !self.settings.workspace().is_some_and(|at| it.starts_with(at))
            })
            .collect();
        let outside = std::env::join_paths(outside).unwrap_or_default();
        let Some(program) = install::resolve("git", &outside) else { return Ok(None) };
        let mut git = Command::new(program);
        git.current_dir(directory).envs(&self.settings.process.env).envs(self.variables());
        git.envs_remove(&self.settings.process.removed_env);
        git.env_remove("GIT_TRACE2_PARENT_NAME").args(["-c", "core.fsmonitor=false"]).args(args);
        Confinement::forbid_writes(&mut git, self.settings);
        match timeout(PATIENCE, command::output(&git)).await {
            Ok(Ok(it)) => {
                Ok(it.status.success().then(|| String::from_utf8_lossy(&it.stdout).into()))
            }
            Ok(Err(cause)) => Err(self.unchecked(&cause.to_string())),
            Err(_) => Err(self.unchecked(&format!("git took more than {PATIENCE:?}"))),
        }
    }

    fn variables(&self) -> Vec<(&'static str, String)> {
        let theirs = |name| self.settings.variable(name).filter(|value| !value.is_empty());
        let mut variables = vec![("GIT_OPTIONAL_LOCKS", "0".into()), ("GIT_PAGER", "cat".into())];
        // Agents keep names with KEY from their shells, which rules out GIT_CONFIG_KEY_0.
        if let Some(file) = &self.file {
            let ours = format!("'include.path={}'", file.to_string_lossy().replace('\'', r"'\''"));
            let all: Vec<_> = theirs("GIT_CONFIG_PARAMETERS").into_iter().chain([ours]).collect();
            variables.push(("GIT_CONFIG_PARAMETERS", all.join(" ")));
        }
        if !self.guard.is_trusted {
            // A partial clone would fetch, by whatever program its remote names.
            variables.push(("GIT_NO_LAZY_FETCH", "1".into()));
            // With a trace, git tells a filter which command it serves.
            variables.push(("GIT_TRACE2", theirs("GIT_TRACE2").unwrap_or("/dev/null".into())));
        }
        variables
    }

    /// For the repository that `directory` is in, and for its submodules, which git also enters.
    async fn overrides(&self, directory: &Path) -> Result<Vec<String>> {
        let could_be_root = |it: &&Path| it.join(".git").exists() || it.join("HEAD").exists();
        let root = directory.ancestors().find(could_be_root);
        if self.guard.is_trusted || (root.is_none() && !self.settings.has_variable("GIT_DIR")) {
            return Ok(Vec::new());
        }
        let (mut overrides, mut left) = (BTreeSet::new(), vec![directory.to_owned()]);
        for _ in 0..MAX_REPOSITORIES {
            let Some(directory) = left.pop() else { return Ok(overrides.into_iter().collect()) };
            let (found, submodules) =
                tokio::try_join!(self.overrides_in(&directory), self.submodules(&directory))?;
            overrides.extend(found);
            left.extend(submodules);
        }
        Err(self.unchecked(&format!("it has more than {MAX_REPOSITORIES} submodules")))
    }

    async fn overrides_in(&self, directory: &Path) -> Result<Vec<String>> {
        let list = self.output(directory, &["config", "--list", "--show-scope", "-z"]).await?;
        // A git that is too old to list them would still obey them.
        if list.is_none() && self.output(directory, &["rev-parse"]).await?.is_some() {
            return Err(self.unchecked("git is older than 2.26"));
        }
        let fields: Vec<_> = list.iter().flat_map(|list| list.split('\0')).collect();
        let own = fields.chunks_exact(2).filter(|pair| matches!(pair[0], "local" | "worktree"));
        let entries = own.map(|pair| pair[1].split_once('\n').unwrap_or((pair[1], "")));
        let found = entries.filter_map(|(key, value)| self.guard.override_of(key, value));
        found.map(|lines| self.exact(lines)).collect()
    }

    async fn submodules(&self, directory: &Path) -> Result<Vec<PathBuf>> {
        let index = self.output(directory, &["ls-files", "--stage", "-z", ":/"]).await?;
        let entries = index.iter().flat_map(|index| index.split('\0'));
        let names = entries.filter_map(|entry| entry.strip_prefix("160000 ")?.split_once('\t'));
        let mut paths = Vec::new();
        for (_, name) in names {
            let path = directory.join(self.exact(name.into())?);
            paths.extend(path.join(".git").exists().then_some(path));
        }
        Ok(paths)
    }

    /// A name that was not UTF-8 would no longer mean the same.
    fn exact(&self, text: String) -> Result<String> {
        match text.contains(char::REPLACEMENT_CHARACTER) {
            true => Err(self.unchecked("a name in them is not UTF-8")),
            false => Ok(text),
        }
    }

    fn unchecked(&self, cause: &str) -> Error {
        Error::unsupported(format!(
            "the repository's git settings could run programs, and cannot be checked ({cause}); \
             to accept that, use {}",
            self.settings.call.hints.trust
        ))
    }
}
