//! Installs pinned npm packages into a folder of our cache.
//!
//! pnpm's shims hold absolute paths, so a finished folder cannot be renamed into place. The
//! packages are installed where they stay, and a marker written last says that they are complete.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Output;

use super::super::process::command::{self, Command, Group};
use crate::types::Result;

const MARKER: &str = "complete";

/// In order of preference, each with the arguments that go before the packages.
const MANAGERS: [(&str, &[&str]); 3] = [
    // Without --trust, bun skips the scripts by which agents put their binaries in place.
    ("bun", &["add", "--exact", "--trust"]),
    ("pnpm", &["add", "--save-exact", "--ignore-workspace-root-check"]),
    ("npm", &["install", "--save-exact", "--no-audit", "--no-fund", "--fetch-retries=1"]),
];

/// Lets pnpm run install scripts, and keeps it out of any workspace above the cache.
const PNPM_WORKSPACE: &str = "packages: ['.']\ndangerouslyAllowAllBuilds: true\nfetchRetries: 1\n";

/// How the package managers say, in lower case, that they reached no registry.
const OFFLINE_SIGNS: [&str; 11] = [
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
];

/// The directory of the packages' programs, if they are installed. It starts no process.
pub(crate) fn installed(packages: &[String], cache: &Path) -> Option<PathBuf> {
    let folder = folder(packages, cache).ok()?;
    let programs = programs(&folder);
    (folder.join(MARKER).is_file() && programs.is_dir()).then_some(programs)
}

/// Installs `packages`, each `NAME@VERSION`, and returns the directory of their programs.
///
/// `on_start` gets the package manager's name, unless another program turns out to have done the
/// work. Dropping the future ends the package manager and its children.
pub(crate) async fn install(
    packages: &[String],
    least_node: u32,
    cache: &Path,
    search_path: &OsStr,
    on_start: impl FnOnce(&str),
) -> Result<PathBuf, String> {
    if let Some(programs) = installed(packages, cache) {
        return Ok(programs);
    }
    let cannot = |cause: String| format!("cannot install {}: {cause}", packages.join(" and "));
    let unwritable = |error: io::Error| {
        cannot(format!("{error}; check that {} is writable and has room", cache.display()))
    };
    let manifest = manifest(packages).map_err(cannot)?;
    let (manager, mut command) = find_manager(search_path).map_err(cannot)?;
    check_node(least_node, search_path).await.map_err(cannot)?;

    let folder = folder(packages, cache).map_err(unwritable)?;
    let lock = lock(folder.with_added_extension("lock")).await.map_err(unwritable)?;
    if let Some(programs) = installed(packages, cache) {
        return Ok(programs);
    }
    on_start(manager);
    let lock = prepare(folder.clone(), manifest, lock).await.map_err(unwritable)?;
    let output = run(command.args(packages).current_dir(&folder), &lock).await;
    let output = output.map_err(|error| cannot(format!("{manager} did not start: {error}")))?;
    if !output.status.success() {
        return Err(cannot(explain_failure(manager, &output)));
    }
    if !programs(&folder).is_dir() {
        return Err(cannot("it holds no program; check the profile's package names".into()));
    }
    File::create(folder.join(MARKER)).map_err(unwritable)?;
    Ok(programs(&folder))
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

fn programs(folder: &Path) -> PathBuf {
    folder.join("node_modules").join(".bin")
}

/// The folder's `package.json`. `allowScripts` is how newer npm is told to run install scripts.
fn manifest(packages: &[String]) -> Result<String, String> {
    let mut scripts = serde_json::Map::new();
    for package in packages {
        let name = pinned_name(package).ok_or_else(|| {
            format!("{package:?} is not a pinned npm package; write it as NAME@1.2.3")
        })?;
        scripts.insert(name.into(), true.into());
    }
    Ok(serde_json::json!({ "private": true, "allowScripts": scripts }).to_string())
}

fn pinned_name(package: &str) -> Option<&str> {
    let (name, version) = package.rsplit_once('@')?;
    let release = version.split(['-', '+']).next()?;
    let exact = release.split('.').map(|part| part.parse::<u64>().is_ok()).eq([true; 3]);
    let plain = package.chars().all(|c| c.is_ascii_alphanumeric() || "@/._+-".contains(c));
    let named = name.starts_with(|c: char| c == '@' || c.is_ascii_alphanumeric());
    (exact && plain && named).then_some(name)
}

fn find_program(name: &str, search_path: &OsStr) -> Option<Command> {
    let program = which::which_in_global(name, Some(search_path)).ok()?.next()?;
    let mut command = Command::new(std::path::absolute(program).ok()?);
    command.env("PATH", search_path).env("NO_COLOR", "1").env_remove("ACP_LLM_API_KEY");
    Some(command)
}

fn find_manager(search_path: &OsStr) -> Result<(&'static str, Command), String> {
    let found = MANAGERS.into_iter().find_map(|(name, arguments)| {
        let mut command = find_program(name, search_path)?;
        command.args(arguments);
        Some((name, command))
    });
    found.ok_or_else(|| {
        "no package manager (bun, pnpm or npm) is on PATH; install Node.js, which has npm".into()
    })
}

pub(crate) async fn check_node(least: u32, search_path: &OsStr) -> Result<(), String> {
    let advice = match least {
        0 => "install Node.js".to_owned(),
        _ => format!("install Node.js {least} or later"),
    };
    let mut node = find_program("node", search_path)
        .ok_or_else(|| format!("node is not on PATH; {advice}"))?;
    let output = command::output(node.args(["--version"])).await;
    let output = output.map_err(|error| format!("node did not start: {error}; {advice}"))?;
    let version = String::from_utf8_lossy(&output.stdout);
    let version = version.trim().trim_start_matches('v');
    match version.split('.').next().and_then(|major| major.parse::<u32>().ok()) {
        Some(major) if major >= least => Ok(()),
        Some(_) => Err(format!("Node.js {version} is too old; {advice}")),
        None => Err(format!("\"node --version\" gave no version; {advice}")),
    }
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
async fn prepare(folder: PathBuf, manifest: String, lock: File) -> io::Result<File> {
    let work = move || {
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir(&folder)?;
        fs::write(folder.join("package.json"), manifest)?;
        fs::write(folder.join("pnpm-workspace.yaml"), PNPM_WORKSPACE)?;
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
