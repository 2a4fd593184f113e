//! Which files an agent may change.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::workspace::without_dots;
use super::{Input, Judge, Objection, Verdict};
use crate::profile::builtin;
use crate::types::Policy;

/// What git, its hook managers, shells and editors act on without being asked.
const RUN_LATER: [&str; 20] = [
    ".git",
    ".gitconfig",
    ".gitmodules",
    ".githooks",
    ".husky",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    ".lefthook.yml",
    ".envrc",
    "mise.toml",
    ".mise.toml",
    ".vscode",
    ".idea",
    ".zed",
    ".devcontainer",
    ".cursor",
    ".exrc",
    ".nvim.lua",
    ".dir-locals.el",
    ".ripgreprc",
];

/// One agent must not prepare the ground for another.
static AGENTS_SETTINGS: LazyLock<Vec<String>> = LazyLock::new(builtin::project_settings);

impl Judge<'_> {
    pub(super) async fn edit(&self, input: &Input<'_>, may_be_folder: bool) -> Verdict {
        if input.paths.is_empty() {
            return Err(Objection::NoPath);
        }
        let git_places = self.places_of_git().await?;
        for name in input.all_texts() {
            let real = self.workspace.target(name)?;
            let named = without_dots(&self.workspace.root.join(name));
            if has_other_names(&real) {
                return Err(Objection::Outside(name.into()));
            }
            // What a folder holds is not known, and would change its place with it.
            if may_be_folder && real.is_dir() && input.directory != Some(name) {
                return Err(Objection::Line("it moves or deletes a whole folder".into()));
            }
            let is_gits = git_places.iter().any(|it| real.starts_with(it));
            if is_gits || self.runs_later(&named) || self.runs_later(&real) {
                return Err(Objection::RunsLater(name.into()));
            }
        }
        match self.settings.session.policy {
            Policy::ApproveEdits => Ok(()),
            _ => Err(Objection::Edit),
        }
    }

    fn runs_later(&self, path: &Path) -> bool {
        let root = self.workspace.root;
        let home = self.settings.variable("HOME").map(PathBuf::from).or_else(std::env::home_dir);
        let home = home.and_then(|it| dunce::canonicalize(it).ok());
        let in_home =
            home.filter(|it| it.starts_with(root)).and_then(|it| path.strip_prefix(it).ok());
        if in_home.is_some_and(|rest| rest.to_string_lossy().starts_with('.')) {
            return true;
        }
        let own = &self.settings.profile().policy.project_settings;
        let names = AGENTS_SETTINGS.iter().chain(own).map(String::as_str).chain(RUN_LATER);
        let names: Vec<_> = names.collect();
        let parts = path.strip_prefix(root).unwrap_or(path).iter();
        // Windows and macOS take these spellings for one name.
        let parts = parts.map(|it| it.to_string_lossy().to_lowercase());
        let parts = parts.map(|it| it.split(':').next().unwrap_or_default().to_owned());
        let parts: Vec<_> = parts.map(|it| it.trim_end_matches(['.', ' ']).to_owned()).collect();
        let text = format!("/{}/", parts.join("/"));
        names.iter().any(|name| {
            let place = root.join(name);
            text.contains(&format!("/{}/", name.to_lowercase()))
                || dunce::canonicalize(place).is_ok_and(|real| path.starts_with(real))
        })
    }

    /// Where git has been told to find its hooks and more settings.
    async fn places_of_git(&self) -> Result<Vec<PathBuf>, Objection> {
        let root = self.workspace.root;
        let Some(git) = &self.git else { return Ok(Vec::new()) };
        let (places, origins) = tokio::try_join!(
            git.output(root, &["rev-parse", "--git-dir", "--git-path", "hooks"]),
            git.output(root, &["config", "--list", "--show-origin", "--name-only", "-z"]),
        )?;
        let origins = origins.iter().flat_map(|list| list.split('\0'));
        let origins = origins.filter_map(|field| field.strip_prefix("file:"));
        let named = places.iter().flat_map(|list| list.lines()).chain(origins);
        let named = named.map(|name| without_dots(&root.join(name)));
        let real = named.map(|path| dunce::canonicalize(&path).unwrap_or(path));
        Ok(real.filter(|path| path.starts_with(root)).collect())
    }
}

/// A hard link may be a file outside, such as one in a package manager's store.
#[cfg(unix)]
fn has_other_names(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    path.metadata().is_ok_and(|it| it.is_file() && it.nlink() > 1)
}

#[cfg(windows)]
fn has_other_names(path: &Path) -> bool {
    let facts = winapi_util::Handle::from_path(path).and_then(winapi_util::file::information);
    facts.is_ok_and(|it| it.number_of_links() > 1)
}
