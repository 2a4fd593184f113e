//! Decides what a policy approves. It goes by a request's declared kind and its input, and never by
//! its title, which the model writes. What cannot be shown to be safe is not approved.

mod commands;
mod confinement;
mod edits;
mod flags;
mod git;
mod git_content;
mod globs;
mod input;
mod objection;
mod workspace;

use std::path::Path;

pub(crate) use self::confinement::is_defeated;
use self::input::Input;
pub(crate) use self::objection::Objection;
use self::workspace::Workspace;
use crate::agent::Git;
use crate::config::{Forbidden, Settings};
use crate::types::{Activity, ActivityKind, McpTool, Policy};
use crate::util::random_hex;

pub(crate) type Verdict = Result<(), Objection>;

struct Judge<'a> {
    settings: &'a Settings,
    workspace: Workspace<'a>,
    git: Option<Git<'a>>,
}

/// `files` is the directory of the agent's files, if we started it.
pub(crate) async fn judge(
    settings: &Settings,
    files: Option<&Path>,
    activity: &Activity,
) -> Verdict {
    let root = settings.workspace().ok_or(Objection::Plain)?;
    match settings.session.policy {
        Policy::ApproveAll => return Ok(()),
        Policy::DenyAll => return Err(Objection::NoTools),
        Policy::ApproveReads | Policy::ApproveEdits => {}
    }
    let guarded = &Forbidden::read(settings)?.guarded(settings);
    let (workspace, git) = (Workspace { root, guarded }, Git::new(settings, files));
    Judge { settings, workspace, git }.activity(activity).await
}

/// Leaves a command that is about to be approved where the profile's shell looks for it.
pub(crate) fn note_approval(settings: &Settings, files: &Path, activity: &Activity) -> Verdict {
    let folder = settings.profile().policy.approved_commands.as_ref().map(|it| files.join(it));
    let Some((folder, line)) =
        folder.filter(|it| it.is_dir()).zip(activity.input["command"].as_str())
    else {
        return Ok(());
    };
    std::fs::write(folder.join(random_hex()), line).map_err(|cause| {
        Objection::Unchecked(format!("cannot write in {}: {cause}", folder.display()))
    })
}

impl Judge<'_> {
    async fn activity(&self, activity: &Activity) -> Verdict {
        use ActivityKind::{Delete, Edit, Execute, Move, Read, Search};
        if let Some(verdict) = self.mcp_call(activity) {
            return verdict;
        }
        if let (Execute, Some(key)) = (&activity.kind, &self.settings.profile().policy.command_list)
        {
            return self.command_list(&activity.input, key).await;
        }
        let input = Input::of(activity);
        match (&activity.kind, &input.command) {
            (Read | Search | Execute, Some(command)) => self.command(command, &input).await,
            (Read, None) if input.paths.is_empty() => Err(Objection::NoPath),
            (Search, None) if input.is_empty() => Err(Objection::NoPath),
            (Read | Search, None) => {
                if let Some(text) = input.flag_like().filter(|_| activity.kind == Search) {
                    return Err(Objection::Line(format!("{text:?} could be taken for a flag")));
                }
                input.paths.iter().try_for_each(|path| self.workspace.check_lookalikes(path))?;
                input.all_texts().try_for_each(|path| self.workspace.readable(path))
            }
            (Edit | Delete | Move, None) => self.edit(&input, activity.kind != Edit).await,
            _ => Err(Objection::OtherKind),
        }
    }

    /// None if it is no call of a server that the caller gave or named.
    fn mcp_call(&self, activity: &Activity) -> Option<Verdict> {
        let session = &self.settings.session;
        let allowed = &session.allowed_mcp_tools;
        let servers = session.mcp_servers.keys().chain(allowed.iter().map(|it| &it.server));
        let rules = &self.settings.profile().policy;
        let readings: Vec<_> = servers.filter_map(|it| rules.mcp_tool(activity, it)).collect();
        let is_allowed = |call: &McpTool| {
            let covers = |it: &McpTool| it.tool.is_none() || it.tool == call.tool;
            allowed.iter().any(|it| it.server == call.server && covers(it))
        };
        // With the servers `db` and `db_admin`, one name can be read in two ways.
        let refused = readings.iter().filter(|call| !is_allowed(call));
        match refused.max_by_key(|call| call.server.len()) {
            Some(call) => Some(Err(Objection::McpTool(call.to_string()))),
            None => (!readings.is_empty()).then_some(Ok(())),
        }
    }
}
