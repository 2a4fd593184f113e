//! Tells whether what an agent has seen of its workspace is still so.

use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;

use acp_llm::Client;
use acp_llm::internal::Repository;
use ignore::WalkBuilder;

/// Looking at more files would take about as long as opening a new session does.
const MOST_FILES: usize = 20_000;

/// For what an agent tells its model as a session opens: the date, the project's files and the
/// state of its repository. None for a project with too many files.
pub(super) fn of_workspace(client: &Client) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    time::OffsetDateTime::now_local().ok().map(|now| now.date()).hash(&mut hasher);
    let Some(workspace) = client.workspace() else { return Some(hasher.finish()) };
    let repository = Repository::around(workspace);
    if let Some(Repository { git, .. }) = &repository {
        for name in ["HEAD", "index", "logs/HEAD", "config"] {
            git.join(name).metadata().ok().and_then(stamp).hash(&mut hasher);
        }
    }
    let mut files = WalkBuilder::new(repository.map_or(workspace, |it| it.top));
    files.hidden(false).ignore(false).filter_entry(|entry| entry.file_name() != ".git");
    for (count, entry) in files.build().flatten().enumerate() {
        if count == MOST_FILES {
            return None;
        }
        (entry.path(), entry.metadata().ok().and_then(stamp)).hash(&mut hasher);
    }
    Some(hasher.finish())
}

/// A folder's own times change with files that come and go, or that git ignores.
fn stamp(file: Metadata) -> Option<impl Hash> {
    (!file.is_dir()).then(|| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}
