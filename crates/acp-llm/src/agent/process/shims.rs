//! A version manager's shim chooses its Node by the directory that it runs in. Plain models and
//! probes run in a directory of ours, where a project's choice does not reach.

use std::path::{Path, PathBuf};

use super::launch::Launcher;
use crate::agent::install;

impl Launcher<'_> {
    /// After a failed start: puts the Node that the user's own directory chooses first on PATH,
    /// and with it the programs that were installed for it. Tells whether that changed anything.
    pub(crate) async fn bypass_shims(&mut self) -> bool {
        let Some(folder) = self.folder_behind_shim().await else { return false };
        let rest = std::env::split_paths(&self.located.search_path);
        let Ok(path) = std::env::join_paths([folder].into_iter().chain(rest)) else { return false };
        self.settings.set_search_path(&path);
        install::find(&self.settings).map(|located| self.located = located).is_some()
    }

    async fn folder_behind_shim(&self) -> Option<PathBuf> {
        self.settings.profile().install.as_ref()?;
        let on_path = install::resolve("node", &self.located.search_path)?;
        let here = std::env::current_dir().ok();
        let cwd = self.settings.workspace().or(here.as_deref())?;
        let question = ["--print".into(), "process.execPath".into()];
        // This is the user's Node and no agent, and it must see the project, so it is not confined.
        let answer = self.output(self.command(&on_path, cwd), &question).await.ok()?;
        let real = dunce::canonicalize(answer.trim()).ok()?;
        let is_shim = dunce::canonicalize(on_path).ok()? != real;
        real.parent().filter(|_| is_shim).map(Path::to_path_buf)
    }
}
