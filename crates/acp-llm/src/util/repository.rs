//! Finds the Git repository that a folder lies in.

use std::fs;
use std::path::{Path, PathBuf};

/// Where a repository's files are.
pub struct Repository<'a> {
    /// The top of its working tree.
    pub top: &'a Path,
    /// The folder that has its `HEAD`.
    pub git: PathBuf,
}

impl<'a> Repository<'a> {
    /// The nearest one at or above `folder`.
    pub fn around(folder: &'a Path) -> Option<Self> {
        let top = top_of(folder)?;
        // In a worktree, `.git` is a file that names the folder.
        let link = fs::read_to_string(top.join(".git")).unwrap_or_default();
        Some(Self { top, git: top.join(link.strip_prefix("gitdir:").map_or(".git", str::trim)) })
    }
}

/// The nearest folder at or above this one that has a `.git`.
pub(crate) fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|it| it.join(".git").exists())
}
