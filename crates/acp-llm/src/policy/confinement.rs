//! Foresees that the kernel would refuse what is about to be approved. The caller would otherwise
//! take its approval for a change that was made.

use std::path::{Path, PathBuf};

use super::input::Input;
use super::workspace::real;
use crate::agent::Confinement;
use crate::config::Settings;
use crate::types::{Activity, ActivityContent, ActivityKind};

/// `files` is the directory of the agent's files, if we started it.
pub(crate) async fn is_defeated(
    settings: &Settings,
    files: Option<&Path>,
    activity: &Activity,
) -> bool {
    use ActivityKind::{Delete, Edit, Execute, Move};
    let Some((confinement, workspace)) = Confinement::of(settings).zip(settings.workspace()) else {
        return false;
    };
    let input = Input::of(activity);
    let has_diff = activity.content.iter().any(|it| matches!(it, ActivityContent::Diff { .. }));
    if activity.kind == Execute {
        let line = input.command.map(ToString::to_string).unwrap_or_default();
        let may_work_in = |folder: &PathBuf| {
            let is_named = line.contains(&*folder.to_string_lossy());
            is_named || folder.starts_with(workspace) || workspace.starts_with(folder)
        };
        return !confinement.opened.iter().any(may_work_in)
            && !only_looks(settings, files, activity).await;
    }
    if !has_diff && !matches!(activity.kind, Edit | Delete | Move) {
        return false;
    }
    let mut writable = confinement.writable();
    writable.extend(files.and_then(Path::parent).map(Into::into));
    let is_writable = |path: &&str| {
        let at_home = path.strip_prefix("~/").zip(settings.variable("HOME"));
        let path = at_home.map_or(workspace.join(path), |(rest, home)| Path::new(&home).join(rest));
        real(&path).is_some_and(|path| writable.iter().any(|folder| path.starts_with(folder)))
    };
    match input.paths.is_empty() {
        true => !is_writable(&"."),
        false => !input.paths.iter().all(is_writable),
    }
}

/// Of any other command, we cannot tell whether it writes.
async fn only_looks(settings: &Settings, files: Option<&Path>, activity: &Activity) -> bool {
    let mut bare = settings.clone();
    bare.session.allowed_commands.clear();
    super::judge(&bare, files, activity).await.is_ok()
}
