//! An agent's version, and whether its profile holds for that version.

use std::path::Path;

use super::super::process::command;
use super::{Located, folder, npm, pypi};
use crate::agent::Confinement;
use crate::config::Settings;

/// Read from the package that the program belongs to, as asking the program takes seconds.
pub(crate) fn package_version(settings: &Settings, program: &Path) -> Option<String> {
    let source = settings.profile().install.as_ref()?;
    let read = if source.is_python() { pypi::version_of } else { npm::version_of };
    read(source.packages().first()?, program)
}

/// The last resort: what the program prints for `--version`.
pub(crate) async fn asked_version(settings: &Settings, located: &Located) -> Option<String> {
    let mut question = folder::tool(located.program.clone(), &located.search_path);
    question
        .envs(&settings.process.env)
        .envs_remove(&settings.process.removed_env)
        .current_dir(std::env::temp_dir());
    question.args(settings.profile().command.iter().skip(1)).args(["--version"]);
    let scratch = tempfile::tempdir().ok()?;
    Confinement::apply(&mut question, settings, located, Some(scratch.path())).ok()?;
    let output = tokio::time::timeout(settings.call.deadlines.start, command::output(&question));
    let output = output.await.ok()?.ok().filter(|output| output.status.success())?;
    let said = String::from_utf8_lossy(&output.stdout);
    said.split_whitespace().find(|word| order(word).is_some()).map(Into::into)
}

/// A version that is unknown or cannot be read is not safe, unless every version is.
pub(crate) fn is_safe(settings: &Settings, version: Option<&str>) -> bool {
    let Some(oldest) = settings.profile().oldest_safe() else { return true };
    version.and_then(order).zip(order(oldest)).is_some_and(|(version, oldest)| version >= oldest)
}

/// The numbers of a version, and whether it is a release: a preview of it comes before it.
fn order(version: &str) -> Option<(Vec<u64>, bool)> {
    let version = version.trim_start_matches('v');
    let end = version.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(version.len());
    let (numbers, rest) = version.split_at(end);
    let numbers = numbers.trim_end_matches('.').split('.').map(|number| number.parse().ok());
    let mut numbers = numbers.collect::<Option<Vec<u64>>>().filter(|all| all.len() > 1)?;
    numbers.resize(numbers.len().max(4), 0);
    Some((numbers, rest.is_empty() || rest.starts_with('+') || rest.starts_with("post")))
}
