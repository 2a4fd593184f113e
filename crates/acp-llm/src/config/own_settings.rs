//! Reads the agent's own settings, the user's and the project's, for the rules that forbid.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::{Guarded, Settings};
use crate::profile::{Forbids, Guard, Source};
use crate::types::Result;
use crate::util::text_file;

/// The rules that forbid. They apply whether or not the project is trusted.
pub(crate) struct Forbidden {
    /// By the profile's names for them, in the agent's own form.
    pub rules: Map<String, Value>,
    /// Those about reading, a list for each file.
    guards: Vec<Vec<Guard>>,
}

impl Forbidden {
    /// For an agent that is given no work.
    pub(crate) fn nothing(settings: &Settings) -> Self {
        let empty = |it: &Forbids| (it.name.clone(), it.nothing());
        Self {
            rules: settings.profile().policy.forbids.iter().map(empty).collect(),
            guards: Vec::new(),
        }
    }

    pub(crate) fn read(settings: &Settings) -> Result<Self> {
        let mut forbidden = Self::nothing(settings);
        // A plain model reads no file and runs nothing.
        if settings.workspace().is_some() {
            for forbids in &settings.profile().policy.forbids {
                for rules in values_of(&forbids.source, settings)? {
                    let found = &mut forbidden.rules[&forbids.name];
                    forbidden.guards.push(forbids.collect(&rules, found));
                }
            }
        }
        Ok(forbidden)
    }

    pub(crate) fn guarded(mut self, settings: &Settings) -> Guarded {
        self.guards.push(settings.profile().policy.guards.iter().map(|it| Guard::of(it)).collect());
        let home = settings.variable("HOME").map(PathBuf::from).or_else(std::env::home_dir);
        let folders = settings.workspace().map(project_folders).unwrap_or_default();
        Guarded::new(self.guards, &folders, &home.unwrap_or_default())
    }
}

/// From the top of the workspace's repository down to the workspace. The user's home is no project.
pub(crate) fn project_folders(workspace: &Path) -> Vec<&Path> {
    let home = std::env::home_dir();
    let below_home = || workspace.ancestors().take_while(|it| Some(*it) != home.as_deref());
    let top = below_home().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    let mut folders: Vec<_> = workspace.ancestors().take(top + 1).collect();
    folders.reverse();
    folders
}

/// What each of the source's files has at its key.
pub(crate) fn values_of(source: &Source, settings: &Settings) -> Result<Vec<Value>> {
    let folders = settings.workspace().map(project_folders).unwrap_or_default();
    let mut values = Vec::new();
    for path in source.paths(&|name| settings.variable(name)) {
        // A variable can hold the settings themselves.
        if path.trim_start().starts_with('{') && !path.starts_with("{project}") {
            let whole = text_file::parse_json(&path).unwrap_or_default();
            values.extend(source.values_in(whole));
            continue;
        }
        let places = match path.strip_prefix("{project}/") {
            Some(name) => folders.iter().map(|folder| folder.join(name)).collect(),
            None => vec![PathBuf::from(path)],
        };
        for file in places.iter().flat_map(|place| files_at(place)) {
            values.extend(source.values_in(parse(&file, source.key.is_some())?));
        }
    }
    Ok(values)
}

/// The file at `place`, or those of its folder if its name is such as `*.toml`.
pub(crate) fn files_at(place: &Path) -> Vec<PathBuf> {
    let ending = place.file_name().and_then(|name| name.to_str()?.strip_prefix('*'));
    let mut files = match ending.zip(place.parent()) {
        Some((ending, folder)) => {
            let all = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            all.filter(|path| path.to_string_lossy().ends_with(ending)).collect()
        }
        None => vec![place.to_owned()],
    };
    files.retain(|path| path.is_file());
    files.sort();
    files
}

fn parse(file: &Path, has_keys: bool) -> Result<Value> {
    if !has_keys {
        let text = text_file::read(file)?;
        Ok(text
            .lines()
            .map(str::trim)
            .filter(|it| !it.is_empty() && !it.starts_with('#'))
            .collect())
    } else if file.extension().is_some_and(|it| it == "toml") {
        text_file::toml(&text_file::read(file)?, &file.display().to_string())
    } else {
        Ok(text_file::foreign_json(file)?.unwrap_or_default())
    }
}
