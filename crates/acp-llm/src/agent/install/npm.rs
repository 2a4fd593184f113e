//! Packages from npm, installed by bun, pnpm or npm.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::super::process::command;
use super::folder::{Plan, find_program};
use crate::profile::Install;
use crate::types::Result;

/// In order of preference, each with its arguments, and those that let install scripts run.
const MANAGERS: [(&str, &[&str], &[&str]); 3] = [
    ("bun", &["add", "--exact"], &["--trust"]),
    ("pnpm", &["add", "--save-exact", "--ignore-workspace-root-check"], &[]),
    ("npm", &["install", "--save-exact", "--no-audit", "--no-fund", "--fetch-retries=1"], &[]),
];

pub(super) async fn plan(source: &Install, search_path: &OsStr) -> Result<Plan, String> {
    let files = vec![
        ("package.json", manifest(source)?),
        // It also keeps pnpm out of any workspace above the cache.
        (
            "pnpm-workspace.yaml",
            format!(
                "packages: ['.']\ndangerouslyAllowAllBuilds: {}\nfetchRetries: 1\n",
                source.scripts
            ),
        ),
    ];
    let found = MANAGERS.into_iter().find_map(|(name, arguments, with_scripts)| {
        let mut command = find_program(name, search_path)?;
        let scripts = if source.scripts { with_scripts } else { &["--ignore-scripts"] };
        command.args(arguments).args(scripts).args(&source.npm);
        Some((name, command))
    });
    let (manager, command) = found.ok_or(
        "no package manager (bun, pnpm or npm) is on PATH; install Node.js, which has npm",
    )?;
    check_node(source.node, search_path).await?;
    Ok(Plan { manager, files, commands: vec![command] })
}

pub(super) fn programs(folder: &Path) -> PathBuf {
    folder.join("node_modules").join(".bin")
}

#[derive(serde::Deserialize)]
struct Manifest {
    name: String,
    version: String,
    os: Option<serde::de::IgnoredAny>,
}

/// The version of `pin`'s package, if `program` belongs to it.
pub(super) fn version_of(pin: &str, program: &Path) -> Option<String> {
    package_of(pin, program).map(|(_, version)| version)
}

/// The `package.json` of the first pin, to which `program` must belong, and those of the others as
/// Node finds them from there. An update of a package replaces that file.
pub(crate) fn manifests(pins: &[String], program: &Path) -> Option<Vec<PathBuf>> {
    let (first, others) = pins.split_first()?;
    let folder = dunce::canonicalize(package_of(first, program)?.0).ok()?;
    let others = others.iter().map(|pin| {
        let inside = Path::new("node_modules").join(pinned_name(pin)?).join("package.json");
        folder.ancestors().map(|above| above.join(&inside)).find(|it| it.exists())
    });
    others.chain([Some(folder.join("package.json"))]).collect()
}

/// The folder and version of `pin`'s package, if `program` belongs to it.
fn package_of(pin: &str, program: &Path) -> Option<(PathBuf, String)> {
    let (package, _) = pin.rsplit_once('@')?;
    let version_in = |folder: &Path| {
        let manifest = std::fs::read(folder.join("package.json")).ok()?;
        let manifest: Manifest = serde_json::from_slice(&manifest).ok()?;
        // A package such as @cline/cli-linux-x64 holds the program for one platform.
        let is_part = manifest.name.starts_with(&format!("@{package}/")) && manifest.os.is_some();
        (manifest.name == package || is_part).then(|| (folder.into(), manifest.version))
    };
    // The program is a link into the package, or else a shim that lies beside it.
    if program.is_symlink() {
        return dunce::canonicalize(program).ok()?.ancestors().find_map(version_in);
    }
    let beside = ["..", "node_modules"].map(|step| program.with_file_name(step).join(package));
    beside.iter().map(PathBuf::as_path).chain(program.ancestors()).find_map(version_in)
}

/// The folder's `package.json`. `allowScripts` is how newer npm is told to run install scripts.
fn manifest(source: &Install) -> Result<String, String> {
    let mut scripts = serde_json::Map::new();
    for package in &source.npm {
        let name = pinned_name(package).ok_or_else(|| {
            format!("{package:?} is not a pinned npm package; write it as NAME@1.2.3")
        })?;
        scripts.insert(name.into(), source.scripts.into());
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
