//! Packages from PyPI, installed in a virtual environment by uv or pip.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::super::process::command::{self, Command};
use super::folder::{Plan, find_program, tool};
use crate::profile::Install;
use crate::types::Result;

const ENVIRONMENT: &str = "venv";
/// Building a package from its source would run that package's code.
const WHEELS_ONLY: [&str; 2] = ["--only-binary", ":all:"];

pub(super) async fn plan(
    source: &Install,
    folder: &Path,
    search_path: &OsStr,
) -> Result<Plan, String> {
    if let Some(package) = source.pypi.iter().find(|package| pinned_name(package).is_none()) {
        return Err(format!("{package:?} is not a pinned PyPI package; write it as NAME==1.2.3"));
    }
    let python = find_python(&source.python, search_path).await;
    let (manager, create, mut install) = match (find_program("uv", search_path), python) {
        (Some(uv), python) => {
            let (mut create, mut install) = (uv.clone(), uv);
            create.args(["venv", "--no-project", ENVIRONMENT]);
            // Given a version that the machine lacks, uv fetches it.
            let wanted = python.map(|(name, _)| name).or(source.python.first().cloned());
            create.args(wanted.iter().flat_map(|wanted| ["--python", wanted]));
            // An agent that cannot write here would otherwise compile itself at every start.
            install.args(["pip", "install", "--compile-bytecode", "--python", ENVIRONMENT]);
            ("uv", create, install)
        }
        (None, Some((_, mut create))) => {
            create.args(["-m", "venv", ENVIRONMENT]);
            let mut install = tool(programs(folder).join("python"), search_path);
            install.args(["-m", "pip", "install", "--no-input", "--retries", "1"]);
            ("pip", create, install)
        }
        (None, None) => {
            let versions = source.python.iter().map(|version| format!(" {version}"));
            let versions = versions.collect::<Vec<_>>().join(" or");
            return Err(format!("neither uv nor Python{versions} is on PATH; install one of them"));
        }
    };
    install.args(WHEELS_ONLY.iter().filter(|_| !source.scripts)).args(&source.pypi);
    Ok(Plan { manager, files: Vec::new(), commands: vec![create, install] })
}

pub(super) fn programs(folder: &Path) -> PathBuf {
    folder.join(ENVIRONMENT).join(if cfg!(windows) { "Scripts" } else { "bin" })
}

/// The version of `pin`'s package, if `program` lies in an environment that has it.
pub(super) fn version_of(pin: &str, program: &Path) -> Option<String> {
    let prefix = pinned_name(pin)?.to_lowercase().replace(['-', '.'], "_") + "-";
    let program = dunce::canonicalize(program).ok()?;
    let libraries = program.parent()?.with_file_name("lib");
    let entries = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten();
    // Windows has no folder for each version of Python.
    let folders = entries(libraries.clone()).map(|entry| entry.path()).chain([libraries]);
    let packages = folders.flat_map(|folder| entries(folder.join("site-packages")));
    let mut versions = packages.filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        Some(name.strip_prefix(&prefix)?.strip_suffix(".dist-info")?.to_owned())
    });
    // Of two, the program could belong to either.
    versions.next().filter(|_| versions.next().is_none())
}

/// Of `NAME==VERSION` or `NAME[EXTRA,…]==VERSION`.
fn pinned_name(package: &str) -> Option<&str> {
    let (name, version) = package.split_once("==")?;
    let is_made_of = |text: &str, punctuation: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
    };
    name.split('[').next().filter(|_| is_made_of(name, "._-[,]") && is_made_of(version, ".+"))
}

/// The first of `versions` that runs, with its name on PATH. A version manager has shims for
/// versions that it will not run.
async fn find_python(versions: &[String], search_path: &OsStr) -> Option<(String, Command)> {
    let names = versions.iter().map(|version| format!("python{version}"));
    for name in names.chain(["python3".into(), "python".into()]) {
        let Some(python) = find_program(&name, search_path) else { continue };
        let Ok(output) = command::output(python.clone().args(["--version"])).await else {
            continue;
        };
        let said = String::from_utf8_lossy(&output.stdout);
        let is_it = |version: &String| said.starts_with(&format!("Python {version}."));
        if output.status.success() && (versions.is_empty() || versions.iter().any(is_it)) {
            return Some((name, python));
        }
    }
    None
}
