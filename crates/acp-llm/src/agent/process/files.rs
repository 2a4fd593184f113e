//! The temporary files that a profile gives an agent.

use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::config::{Secrets, places};
use crate::profile::{Import, Launch, Marker};
use crate::types::{Error, ErrorKind, Result, merge, merge_lists, plain_text};
use crate::util::text_file;

/// Paths that an agent depends on. A cleaner of temporary files may take any of them, and the agent
/// would then fail, or go on without its restrictions.
#[derive(Default)]
pub(super) struct Inventory(Vec<PathBuf>);

impl Inventory {
    pub(super) fn of<'a>(directory: &Path, names: impl Iterator<Item = &'a String>) -> Self {
        let paths: Vec<_> = names.map(|name| path_of(directory, name)).collect();
        // A file that is there shows that its directory is.
        Self(if paths.is_empty() { vec![directory.into()] } else { paths })
    }

    pub(super) fn forget_missing(&mut self) {
        self.0.retain(|path| path.symlink_metadata().is_ok());
    }

    pub(super) fn is_whole(&self) -> bool {
        self.0.iter().all(|path| path.symlink_metadata().is_ok())
    }
}

/// Text is written as it is, and anything else as JSON, or as TOML if the name says so.
pub(crate) fn write(directory: &Path, files: &Map<String, Value>) -> Result<()> {
    files.iter().try_for_each(|(name, content)| {
        let text = match content {
            Value::Object(_) if name.ends_with(".toml") => {
                toml::to_string(content).map_err(|cause| {
                    Error::invalid(format!("the profile's file {name:?} is no TOML: {cause}"))
                })?
            }
            _ => plain_text(content),
        };
        create(directory, name, |path| {
            let mut options = places::private_file();
            #[cfg(unix)]
            if is_script(content) {
                std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o700);
            }
            options.create_new(true).open(path)?.write_all(text.as_bytes())
        })
    })
}

pub(super) fn is_script(content: &Value) -> bool {
    cfg!(unix) && content.as_str().is_some_and(|text| text.starts_with("#!"))
}

pub(super) fn can_run_scripts(directory: &Path) -> Result<bool> {
    write(directory, &Map::from_iter([("trial".into(), "#!".into())]))?;
    let trial = directory.join("trial");
    let can_run = which::which(&trial).is_ok();
    std::fs::remove_file(&trial).map(|()| can_run).map_err(|cause| failed(&trial, cause))
}

pub(super) fn lay_out(directory: &Path, launch: &mut Launch) -> Result<()> {
    for (name, source) in launch.copies.iter().filter(|(_, source)| Path::new(source).is_file()) {
        launch.files.insert(name.clone(), text_file::read(source.as_ref())?.into());
    }
    for import in &launch.imports {
        let file = launch.files.entry(&import.file).or_insert(json!({}));
        for path in &import.from {
            let theirs = text_file::foreign_json(path.as_ref())?.unwrap_or_default();
            copy_keys(import, &theirs, file);
        }
        file.as_object().into_iter().for_each(Secrets::remember_among);
    }
    places::create_private_dir(directory).map_err(|cause| failed(directory, cause))?;
    write(directory, &launch.files)?;
    launch.links.iter().try_for_each(|(name, target)| {
        let target = Path::new(target);
        create(directory, name, |path| match name.ends_with('/') {
            true => places::create_private_dir(target).and_then(|()| link(target, path)),
            false if target.exists() => link(target, path),
            false => Ok(()),
        })
    })
}

fn copy_keys(import: &Import, theirs: &Value, ours: &mut Value) {
    for key in &import.keys {
        let Some(mut found) = dotted(theirs, key).cloned() else { continue };
        if let (Some(stand_in), Some(entries)) = (&import.each, found.as_object_mut()) {
            entries.values_mut().for_each(|entry| entry.clone_from(stand_in));
        }
        let merge = if import.join { merge_lists } else { merge };
        merge(ours, key.rsplit('.').fold(found, |inner, name| json!({ name: inner })));
    }
}

fn dotted<'a>(value: &'a Value, key: &str) -> Option<&'a Value> {
    key.split('.').try_fold(value, |value, name| value.get(name))
}

/// Looks in the workspace and above it, up to the root of its repository. The user's home is
/// theirs, and no project's.
pub(crate) fn find_marker(workspace: &Path, markers: &[Marker]) -> Option<PathBuf> {
    let root = workspace.ancestors().position(|folder| folder.join(".git").exists());
    let home = std::env::home_dir();
    let folders = workspace.ancestors().take(root.map_or(usize::MAX, |at| at + 1));
    folders.filter(|folder| Some(*folder) != home.as_deref()).find_map(|folder| {
        markers.iter().find_map(|marker| {
            let path = folder.join(&marker.path);
            // A file that we cannot read may be one that the agent can.
            let has_key = || match text_file::foreign_json(&path) {
                Ok(json) => json
                    .is_some_and(|json| marker.keys.iter().any(|key| dotted(&json, key).is_some())),
                Err(_) => true,
            };
            (path.exists() && (marker.keys.is_empty() || has_key())).then_some(path.clone())
        })
    })
}

/// The name of a linked directory ends in a slash, which would lead through the link.
fn path_of(directory: &Path, name: &str) -> PathBuf {
    directory.join(name.trim_end_matches('/'))
}

fn create(directory: &Path, name: &str, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(Error::invalid(format!(
            "the profile's file {name:?} must stay inside its directory"
        )));
    }
    let path = path_of(directory, name);
    let parent = path.parent().unwrap_or(directory);
    places::create_private_dir(parent)
        .and_then(|()| make(&path))
        .map_err(|cause| failed(&path, cause))
}

#[cfg(unix)]
fn link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// Symbolic links need a privilege on Windows. Junctions and hard links need none, but the first
/// cannot lead to a network share, nor the second to another drive.
#[cfg(windows)]
fn link(target: &Path, path: &Path) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    let linked = match target.is_dir() {
        true => symlink_dir(target, path).or_else(|_| junction::create(target, path)),
        false => std::fs::hard_link(target, path).or_else(|_| symlink_file(target, path)),
    };
    // It may have been made, and lead nowhere.
    linked.and_then(|()| path.metadata().map(drop)).map_err(|cause| {
        let needs = "which needs Developer Mode unless both are on one NTFS drive";
        io::Error::other(format!("it is a link to {}, {needs}: {cause}", target.display()))
    })
}

pub(super) fn failed(path: &Path, cause: io::Error) -> Error {
    let step = format!("make room, or set {} to another directory", places::TEMPORARY_VARIABLE);
    Error::new(ErrorKind::Storage, format!("cannot write {}: {cause}; {step}", path.display()))
        .with_source(cause)
}
