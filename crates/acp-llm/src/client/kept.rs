//! What a program needs that keeps a client's agents from one command to the next.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::Client;
use crate::config::{Settings, anchored, files_at, project_folders, values_of};
use crate::session::{RuleFiles, imported_names};
use crate::types::{Decision, PermissionRequest, Policy, Result, Signal};
use crate::util::{Digest, text_file};

/// Far more than any rules import. Imports can go round in a circle, by ever longer paths.
const MOST_IMPORTS: usize = 256;

/// What agents read as they start, and would not notice a change of.
#[derive(Default)]
pub struct Inputs {
    /// Files, and folders with all that is in them. They need not exist.
    pub paths: Vec<PathBuf>,
    /// Stands for what has been read already.
    pub digests: Vec<String>,
}

#[doc(hidden)]
impl Client {
    /// Equal for clients that can use each other's processes and spare sessions.
    pub fn sharing_key(&self) -> String {
        let key = |settings: &Arc<Settings>| {
            let call = &settings.call;
            Digest::of(&(settings.keys(), &call.system, &call.tuning, call.on_permission.is_some()))
        };
        Digest::of(&self.all_settings().map(key).collect::<Vec<_>>()).hex()
    }

    /// Equal for clients whose calls are the same in every way.
    pub fn whole_key(&self) -> String {
        let calls: Vec<_> = self.all_settings().map(|settings| &settings.call).collect();
        Digest::of(&(self.sharing_key(), calls)).hex()
    }

    /// None for a plain model.
    pub fn workspace(&self) -> Option<&Path> {
        self.settings.workspace()
    }

    /// Whether a turn can run the user's or the project's hooks, of which no activity tells.
    pub fn may_run_hooks(&self) -> bool {
        self.settings.session.trusted || self.settings.session.policy == Policy::ApproveAll
    }

    /// Whether its agents are known to report each use of a tool.
    pub fn is_verified(&self) -> bool {
        self.all_settings().all(|settings| settings.profile().verified.is_some())
    }

    /// Whether it has a permission callback.
    pub fn asks_permission(&self) -> bool {
        self.settings.call.on_permission.is_some()
    }

    /// Puts to its callback a request that was made in another process.
    pub async fn decide(
        &self,
        request: PermissionRequest,
        withdrawn: CancellationToken,
    ) -> Option<Decision> {
        let request = PermissionRequest { signal: Signal(withdrawn), ..request };
        self.settings.call.on_permission.as_ref()?(request).await
    }

    /// The programs, logins, settings and rules of its agent and of its fallbacks.
    pub fn inputs(&self) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        for settings in self.all_settings() {
            inputs.paths.extend(program_files(settings));
            inputs.paths.extend(users_files(settings));
            inputs.paths.extend(project_files(settings));
            let values = settings.profile().reads.values.as_ref();
            let values = values.map(|source| values_of(source, settings)).transpose()?;
            inputs.digests.push(Digest::of(&(values, RuleFiles::read(settings)?.texts)).hex());
        }
        inputs.paths.extend(imports_of(&inputs.paths));
        Ok(inputs)
    }

    fn all_settings(&self) -> impl Iterator<Item = &Arc<Settings>> {
        [&self.settings].into_iter().chain(self.fallbacks.iter().map(|it| &it.settings))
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
