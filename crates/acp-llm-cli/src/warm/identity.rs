//! Who may use a background process: only a command that could have started the same one.

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::MetadataExt;

use acp_llm::Client;

use super::strays::MARK;

/// A process gets it in its first environment, and asks each caller for it.
pub(super) const SECRET: &str = "ACP_LLM_WARM_SECRET";
/// Shells change the first three from one command to the next.
const PASSING_VARIABLES: [&str; 4] = ["_", "OLDPWD", "SHLVL", MARK];

/// Stands for the client, and for all that this process would hand down to an agent.
pub(super) fn key(client: &Client, room: [usize; 3]) -> io::Result<String> {
    let mut variables: Vec<(OsString, OsString)> = std::env::vars_os().collect();
    variables.retain(|(name, _)| !PASSING_VARIABLES.iter().any(|it| name == it));
    variables.sort();
    let (program, directory) = (std::env::current_exe()?.metadata()?, std::env::current_dir()?);
    let program = (program.ino(), program.len(), program.modified()?);
    // A directory that was made again has the same name.
    let places = [Some(directory.as_path()), client.workspace()].into_iter().flatten();
    let places = places.map(|path| Ok((path, path.metadata()?.ino())));
    let places = places.collect::<io::Result<Vec<_>>>()?;
    let all = (client.sharing_key(), room, variables, program, places, sandbox_of("self")?);
    Ok(blake3::hash(format!("{all:?}").as_bytes()).to_hex().to_string())
}

/// Whether that process has our user, namespaces, limits and restrictions.
pub(super) fn shares_our_sandbox(pid: impl ToString) -> bool {
    matches!((sandbox_of("self"), sandbox_of(&pid.to_string())), (Ok(a), Ok(b)) if a == b)
}

#[cfg(target_os = "linux")]
fn sandbox_of(pid: &str) -> io::Result<Vec<String>> {
    use std::fs::{read_dir, read_link, read_to_string};

    let folder = std::path::Path::new("/proc").join(pid);
    let handed_down =
        ["Umask", "Uid", "Gid", "Groups", "Cap", "NoNewPrivs", "Seccomp", "Cpus_allowed"];
    let status = read_to_string(folder.join("status"))?;
    let status = status.lines().filter(|line| handed_down.iter().any(|it| line.starts_with(it)));
    let mut facts: Vec<String> = status.map(Into::into).collect();
    for entry in read_dir(folder.join("ns"))? {
        facts.push(read_link(entry?.path())?.display().to_string());
    }
    let root = folder.join("root").metadata()?;
    facts.push(format!("{} {}", root.dev(), root.ino()));
    // The last is the label of SELinux or AppArmor, if the kernel has one.
    let files = ["limits", "cgroup", "attr/current"];
    facts.extend(files.map(|name| read_to_string(folder.join(name)).unwrap_or_default()));
    Ok(facts)
}

#[cfg(not(target_os = "linux"))]
fn sandbox_of(_pid: &str) -> io::Result<Vec<String>> {
    Ok(Vec::new())
}

/// Nothing shows that Landlock confines a process. But the kernel lets it read the environment only
/// of those that are confined with it, so knowing the secret proves that a caller has no less right.
#[cfg(target_os = "linux")]
pub(super) fn secret_of(pid: u32) -> io::Result<String> {
    let variables = std::fs::read(format!("/proc/{pid}/environ"))?;
    let prefix = format!("{SECRET}=");
    let secret = variables.split(|it| *it == 0).find_map(|it| it.strip_prefix(prefix.as_bytes()));
    Ok(String::from_utf8_lossy(secret.ok_or(io::ErrorKind::NotFound)?).into())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn secret_of(_pid: u32) -> io::Result<String> {
    Ok(new_secret())
}

/// Only Linux has a way to pass it on.
pub(super) fn new_secret() -> String {
    if cfg!(target_os = "linux") { uuid::Uuid::new_v4().to_string() } else { "none".into() }
}
