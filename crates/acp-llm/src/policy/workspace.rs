//! Tells where a path leads.

use std::path::{Component, Path, PathBuf};

use super::{Objection, Verdict};
use crate::config::Guarded;

/// How many names a search for guarded files looks at before it gives up.
const MAX_ENTRIES: usize = 200_000;

pub(super) struct Workspace<'a> {
    /// It is canonical.
    pub root: &'a Path,
    pub guarded: &'a Guarded,
}

impl Workspace<'_> {
    /// For a path that is given to one of the agent's tools, which may expand it.
    pub(super) fn readable(&self, path: &str) -> Verdict {
        self.target(path).map(drop)
    }

    /// For a name that is missing, some tools try others, with curly quotes or other spaces.
    pub(super) fn check_lookalikes(&self, path: &str) -> Verdict {
        let named = self.root.join(path);
        let existing = named.ancestors().find(|part| part.symlink_metadata().is_ok());
        let folder = existing.filter(|it| *it != named && it.starts_with(self.root));
        let entries = folder.into_iter().flat_map(Path::read_dir).flatten().flatten();
        let mut odd = entries.filter(|entry| !entry.file_name().is_ascii());
        odd.try_for_each(|entry| self.resolve(self.root, &entry.path().to_string_lossy()).map(drop))
    }

    pub(super) fn target(&self, path: &str) -> Result<PathBuf, Objection> {
        let is_expanded = |it: &str| {
            it.trim_start().starts_with(['~', '$', '%'])
                || it.contains("://")
                || it.starts_with("file:")
        };
        // Tools drop such marks, and a glob's braces list several paths.
        let bare = path.trim_matches([' ', '"', '\'', '@']);
        let listed = path.split(['{', ',']).filter(|_| path.contains('{'));
        for reading in listed.chain([bare]) {
            if is_expanded(reading) {
                return Err(Objection::Outside(path.into()));
            }
            self.resolve(self.root, reading)?;
        }
        self.resolve(self.root, path)
    }

    /// Where `path` really leads from `directory`, if that is inside and not guarded.
    pub(super) fn resolve(&self, directory: &Path, path: &str) -> Result<PathBuf, Objection> {
        let named = directory.join(path);
        // A tool may apply `..` to the name, where the system applies it to what a link leads to.
        let readings = [real(&named), real(&without_dots(&named))];
        let [Some(first), Some(second)] =
            readings.map(|it| it.filter(|it| it.starts_with(self.root)))
        else {
            return Err(Objection::Outside(path.into()));
        };
        match [&without_dots(&named), &first, &second].iter().any(|it| self.guarded.covers(it)) {
            true => Err(Objection::Guarded(path.into())),
            false => Ok(first),
        }
    }

    /// For a program that reads whole directories, and follows no link in them.
    pub(super) fn all_readable(&self, directories: Vec<PathBuf>) -> Verdict {
        if self.guarded.is_empty() {
            return Ok(());
        }
        let (mut left, mut seen) = (directories, 0);
        while let Some(directory) = left.pop() {
            for entry in directory.read_dir().into_iter().flatten().flatten() {
                let path = entry.path();
                seen += 1;
                if self.guarded.covers(&path) {
                    let name = path.strip_prefix(self.root).unwrap_or(&path);
                    return Err(Objection::Guarded(name.display().to_string()));
                } else if seen > MAX_ENTRIES {
                    return Err(Objection::Line("it searches too many files to check".into()));
                }
                left.extend(entry.file_type().is_ok_and(|it| it.is_dir()).then_some(path));
            }
        }
        Ok(())
    }
}

/// Follows the links in the part that exists. None if that cannot be done.
pub(super) fn real(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|part| part.symlink_metadata().is_ok())?;
    let mut real = dunce::canonicalize(existing).ok()?;
    for part in path.components().skip(existing.components().count()) {
        real.push(Some(part).filter(|part| *part != Component::ParentDir)?);
    }
    Some(real)
}

pub(super) fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
        plain
    })
}
