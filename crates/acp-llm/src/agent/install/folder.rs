//! Installs an agent's pinned packages into a folder of our cache, whatever their registry.
//!
//! Shims and virtual environments hold absolute paths, so a finished folder cannot be renamed into
//! place. The packages are installed where they stay, and a marker written last says that they are
//! complete.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Output;

use super::super::process::command::{self, Command, Group};
use super::{npm, pypi};
use crate::profile::Install;
use crate::types::Result;

const MARKER: &str = "complete";

/// How the package managers say, in lower case, that they reached no registry.
const OFFLINE_SIGNS: [&str; 12] = [
    "enotfound",
    "eai_again",
    "econnrefused",
    "econnreset",
    "enetunreach",
    "etimedout",
    "connectionrefused",
    "failedtoopensocket",
    "dnsresolvefailed",
    "err_pnpm_meta_fetch_fail",
    "error sending request",
    "failed to establish a new connection",
];

/// What a package manager is to do in an empty folder.
pub(super) struct Plan {
    pub manager: &'static str,
    /// Written first: names and contents.
    pub files: Vec<(&'static str, String)>,
    pub commands: Vec<Command>,
}

/// The directory of the packages' programs, if they are installed. It starts no process.
pub(super) fn installed(source: &Install, cache: &Path) -> Option<PathBuf> {
    let folder = folder(source.packages(), cache).ok()?;
    let programs = programs(source, &folder);
    (folder.join(MARKER).is_file() && programs.is_dir()).then_some(programs)
}

/// `on_start` gets the package manager's name, unless another program turns out to have done the
/// work. Dropping the future ends the package manager and its children.
pub(super) async fn install(
    source: &Install,
    cache: &Path,
    search_path: &OsStr,
    withheld: &BTreeSet<String>,
    on_start: impl FnOnce(&str),
) -> Result<(), String> {
    if installed(source, cache).is_some() {
        return Ok(());
    }
    let cannot = |cause: String| format!("cannot install {source}: {cause}");
    let unwritable = |error: io::Error| {
        cannot(format!("{error}; check that {} is writable and has room", cache.display()))
    };
    let folder = folder(source.packages(), cache).map_err(unwritable)?;
    let plan = match source.is_python() {
        true => pypi::plan(source, &folder, search_path).await,
        false => npm::plan(source, search_path).await,
    };
    let Plan { manager, files, commands } = plan.map_err(cannot)?;

    let lock = lock(folder.with_added_extension("lock")).await.map_err(unwritable)?;
    if installed(source, cache).is_some() {
        return Ok(());
    }
    on_start(manager);
    let lock = prepare(folder.clone(), files, lock).await.map_err(unwritable)?;
    for mut command in commands {
        let output = run(command.current_dir(&folder).envs_remove(withheld), &lock).await;
        let output = output.map_err(|error| cannot(format!("{manager} did not start: {error}")))?;
        if !output.status.success() {
            return Err(cannot(explain_failure(manager, &output)));
        }
    }
    if !programs(source, &folder).is_dir() {
        return Err(cannot("it holds no program; check the profile's package names".into()));
    }
    File::create(folder.join(MARKER)).map(drop).map_err(unwritable)
}

/// Named for people to read; the hash keeps apart what the readable part does not.
fn folder(packages: &[String], cache: &Path) -> io::Result<PathBuf> {
    let all = packages.join(" ");
    let readable = all.trim_start_matches('@').chars().take(40);
    let name: String =
        readable.map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' }).collect();
    let hash = blake3::hash(all.as_bytes()).to_hex();
    std::path::absolute(cache.join(format!("{name}-{}", &hash[..8])))
}

fn programs(source: &Install, folder: &Path) -> PathBuf {
    if source.is_python() { pypi::programs(folder) } else { npm::programs(folder) }
}

pub(super) fn find_program(name: &str, search_path: &OsStr) -> Option<Command> {
    let program = which::which_in_global(name, Some(search_path)).ok()?.next()?;
    Some(tool(std::path::absolute(program).ok()?, search_path))
}

pub(super) fn tool(program: PathBuf, search_path: &OsStr) -> Command {
    let mut command = Command::new(program);
    command.env("PATH", search_path).env("NO_COLOR", "1").env_remove("ACP_LLM_API_KEY");
    command
}

/// Waits on a thread of its own: one of the runtime's would keep it from shutting down.
async fn lock(path: PathBuf) -> io::Result<File> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let acquire = move || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        file.lock().map(|()| file)
    };
    std::thread::Builder::new().spawn(move || sender.send(acquire()))?;
    receiver.await.map_err(io::Error::other)?
}

/// Clears what an interrupted install left. The work owns the lock, as it can outlive the future.
async fn prepare(
    folder: PathBuf,
    files: Vec<(&'static str, String)>,
    lock: File,
) -> io::Result<File> {
    let work = move || {
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir(&folder)?;
        files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
        Ok(lock)
    };
    tokio::task::spawn_blocking(work).await?
}

/// Runs `command` in the process group of a guard, which kills the group once our end of its input
/// closes, even if we are killed. The guard shares the lock, so the next install waits for that.
#[cfg(unix)]
async fn run(command: &mut Command, lock: &File) -> io::Result<Output> {
    use std::process::Stdio;
    let mut guard = Command::new(command::SHELL);
    guard.args(["-c", "read -r line; kill -s KILL 0"]).group(Group::Own);
    let guard = command::start(&guard, [Stdio::piped(), lock.try_clone()?.into(), Stdio::null()])?;
    command::output(command.group(guard.id().map_or(Group::Own, Group::Of))).await
}

/// Runs `command` in a job, whose processes all end when it is closed.
#[cfg(windows)]
async fn run(command: &mut Command, _lock: &File) -> io::Result<Output> {
    command::output(command.group(Group::Own)).await
}

fn explain_failure(manager: &str, output: &Output) -> String {
    // pnpm reports errors on stdout.
    let text = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let text = text.join("\n");
    let lower = text.to_lowercase();
    let cause = if OFFLINE_SIGNS.iter().any(|sign| lower.contains(sign)) {
        format!("{manager} could not reach the registry; check the network and try again")
    } else {
        format!("{manager} failed ({}); fix what it reports, or install it yourself", output.status)
    };
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = lines[lines.len().saturating_sub(12)..].iter().map(|line| printable(line));
    std::iter::once(cause).chain(last).collect::<Vec<_>>().join("\n  ")
}

/// A line of output, shortened, and without the logins that registry addresses may hold.
fn printable(line: &str) -> String {
    let parts = line.split("://").enumerate().map(|(index, part)| {
        let authority = part.split(['/', ' ']).next().filter(|_| index > 0);
        authority.and_then(|authority| authority.rfind('@')).map_or(part, |at| &part[at + 1..])
    });
    parts.collect::<Vec<_>>().join("://").chars().take(200).collect()
}
