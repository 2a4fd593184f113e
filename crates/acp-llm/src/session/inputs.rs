//! What an agent reads as it starts, and would not notice a change of.

use std::path::{Path, PathBuf};

use super::{RuleFiles, imported_names};
use crate::config::{Settings, anchored, files_at, project_folders, values_of};
use crate::types::Result;
use crate::util::{Digest, Digester, text_file};

/// Far more than any rules import. Imports can go round in a circle, by ever longer paths.
const MOST_IMPORTS: usize = 256;
/// A skill's own file lies this deep in a project's folder of settings.
const DEPTH_OF_SETTINGS: usize = 3;

/// Changes with the agent's program, login, settings and rules. It blocks.
pub(crate) fn stamp(settings: &Settings) -> Result<Digest> {
    let mut stamp = Digester::default();
    let values = settings.profile().reads.values.as_ref();
    let values = values.map(|source| values_of(source, settings)).transpose()?;
    stamp.json(&(values, RuleFiles::read(settings)?.texts));
    let mut paths: Vec<_> = program_files(settings).collect();
    paths.extend(users_files(settings));
    paths.extend(project_files(settings));
    paths.extend(imports_of(&paths));
    paths.iter().for_each(|path| add_tree(path, DEPTH_OF_SETTINGS, &mut stamp));
    Ok(stamp.finish())
}

fn add_tree(path: &Path, depth: usize, stamp: &mut Digester) {
    let Ok(metadata) = path.metadata() else { return };
    if !metadata.is_dir() {
        stamp.file(path, &metadata);
    } else if let Some(depth) = depth.checked_sub(1) {
        let entries = path.read_dir().into_iter().flatten().flatten();
        entries.for_each(|entry| add_tree(&entry.path(), depth, stamp));
    }
}

/// An argument that names a script is part of the program.
fn program_files(settings: &Settings) -> impl Iterator<Item = PathBuf> {
    let arguments = settings.profile().command.iter().skip(1).map(PathBuf::from);
    let is_script = |path: &PathBuf| {
        let endings = ["js", "mjs", "cjs", "ts", "py", "sh", "jar"];
        path.extension().is_some_and(|it| endings.iter().any(|ending| it == *ending))
    };
    let program = crate::agent::install::find(settings).map(|it| it.program);
    program.into_iter().chain(arguments.filter(is_script))
}

fn users_files(settings: &Settings) -> Vec<PathBuf> {
    let (profile, variable) = (settings.profile(), |name: &str| settings.variable(name));
    let sources = profile.policy.forbids.iter().map(|it| &it.source);
    let sources = sources.chain(&profile.billing.settings).flat_map(|it| it.paths(&variable));
    let lists = [&profile.reads.files].into_iter().chain(&profile.billing.login_files);
    let places = lists.flat_map(|list| list.filled(&variable)).chain(sources.map(PathBuf::from));
    let folders = settings.workspace().map(project_folders).unwrap_or_default();
    let in_project = |place: PathBuf| match place.strip_prefix("{project}") {
        Ok(name) => folders.iter().map(|folder| folder.join(name)).collect(),
        Err(_) => vec![place],
    };
    places.flat_map(in_project).flat_map(expanded).collect()
}

fn project_files(settings: &Settings) -> Vec<PathBuf> {
    let policy = &settings.profile().policy;
    let rules = policy.rule_files.iter().flat_map(|names| names.split('|'));
    let loaded = policy.project_settings.iter().filter(|_| settings.session.trusted);
    let names: Vec<_> = rules.chain(loaded.map(String::as_str)).collect();
    let folders = settings.workspace().map(project_folders).unwrap_or_default();
    let places = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    places.flat_map(expanded).collect()
}

/// All that the rule files among `paths` bring in with `@path`.
fn imports_of(paths: &[PathBuf]) -> Vec<PathBuf> {
    let (mut left, mut found) = (paths.to_vec(), Vec::new());
    while let Some(file) = left.pop().filter(|_| found.len() < MOST_IMPORTS) {
        let is_rules = file.extension().is_some_and(|it| it == "md") && file.is_file();
        let Some(Ok(text)) = is_rules.then(|| text_file::read(&file)) else { continue };
        for name in imported_names(&text) {
            let path = anchored(name.as_ref(), file.parent().unwrap_or(&file));
            if path.is_file() && !found.contains(&path) {
                found.push(path.clone());
                left.push(path);
            }
        }
    }
    found
}

fn expanded(place: PathBuf) -> Vec<PathBuf> {
    let is_pattern = place.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"*"));
    if is_pattern { files_at(&place) } else { vec![place] }
}
