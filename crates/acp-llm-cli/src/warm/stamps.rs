//! Tells whether what an agent has read since it started is still so.

use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use acp_llm::Client;
use ignore::WalkBuilder;

/// Looking at more files would take about as long as opening a new session does.
const MOST_FILES: usize = 20_000;
/// A skill's own file lies this deep in a project's folder of settings.
const DEPTH_OF_SETTINGS: usize = 3;

/// For the agent's program, login, settings and rules. None if some cannot be read.
pub(super) fn of_settings(client: &Client) -> Option<u64> {
    let (inputs, mut hasher) = (client.inputs().ok()?, DefaultHasher::new());
    inputs.digests.hash(&mut hasher);
    inputs.paths.iter().for_each(|path| add_tree(path, DEPTH_OF_SETTINGS, &mut hasher));
    Some(hasher.finish())
}

/// For what an agent tells its model as a session opens: the date, the project's files and the
/// state of its repository. None for a project with too many files.
pub(super) fn of_workspace(client: &Client) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    time::OffsetDateTime::now_local().ok().map(|now| now.date()).hash(&mut hasher);
    let Some(workspace) = client.workspace() else { return Some(hasher.finish()) };
    let top = workspace.ancestors().find(|it| it.join(".git").exists()).unwrap_or(workspace);
    let git = git_folder(top);
    for name in ["HEAD", "index", "logs/HEAD", "config"] {
        add_tree(&git.join(name), 0, &mut hasher);
    }
    let mut files = WalkBuilder::new(top);
    files.hidden(false).ignore(false).filter_entry(|entry| entry.file_name() != ".git");
    for (count, entry) in files.build().flatten().enumerate() {
        if count == MOST_FILES {
            return None;
        }
        (entry.path(), entry.metadata().ok().and_then(stamp)).hash(&mut hasher);
    }
    Some(hasher.finish())
}

/// In a worktree, `.git` is a file that names it.
fn git_folder(top: &Path) -> PathBuf {
    let link = fs::read_to_string(top.join(".git")).unwrap_or_default();
    top.join(link.strip_prefix("gitdir:").map_or(".git", str::trim))
}

fn add_tree(path: &Path, depth: usize, hasher: &mut DefaultHasher) {
    let Ok(metadata) = path.metadata() else { return };
    if !metadata.is_dir() {
        (path, stamp(metadata)).hash(hasher);
    } else if let Some(depth) = depth.checked_sub(1) {
        let entries = path.read_dir().into_iter().flatten().flatten();
        entries.for_each(|entry| add_tree(&entry.path(), depth, hasher));
    }
}

/// A folder's own times change with files that come and go, or that git ignores.
fn stamp(file: Metadata) -> Option<impl Hash> {
    (!file.is_dir()).then(|| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}
