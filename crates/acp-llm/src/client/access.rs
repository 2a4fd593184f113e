//! Checks what a caller grants, so that no narrower setting is lost beside a wider one.

use crate::config::Settings;
use crate::types::{Error, McpTool, Policy, Result};
use crate::util::shell;

/// What was granted beside the policy, as it was given.
#[derive(Clone, Default)]
pub(super) struct Access {
    pub trust: Option<bool>,
    pub commands: Vec<String>,
    pub mcp_tools: Vec<String>,
}

impl Access {
    pub(super) fn apply(self, settings: &mut Settings) -> Result<()> {
        check_allowed_tools(settings)?;
        let commands = self.commands.iter().map(|it| prefix(it)).collect::<Result<Vec<_>>>()?;
        let mut mcp_tools =
            self.mcp_tools.iter().map(|it| it.parse()).collect::<Result<Vec<McpTool>>>()?;
        let Settings { process, session, call, .. } = settings;
        let hints = call.hints;
        if process.workspace.is_none() {
            session.policy = Policy::DenyAll;
            return match call.on_permission {
                None => Ok(()),
                Some(_) => Err(Error::invalid(format!(
                    "a plain model asks for no permission, so the callback would never be called; \
                     leave it out, or give the agent a workspace with {}",
                    hints.cwd
                ))),
            };
        }
        if session.policy == Policy::ApproveAll && self.trust == Some(false) {
            return Err(Error::invalid(format!(
                "approve-all loads the workspace's own settings, but trust is turned off; use {}, \
                 or else {}",
                hints.approve_edits, hints.trust
            )));
        }
        if session.policy == Policy::DenyAll && !(commands.is_empty() && mcp_tools.is_empty()) {
            return Err(Error::invalid(
                "deny-all turns the agent's tools off, so no command or tool can be allowed \
                 beside it; use approve-reads",
            ));
        }
        let listed = session.allowed_tools.iter().flatten().filter(|it| McpTool::is_spelt(it));
        mcp_tools.extend(listed.filter_map(|name| name.parse().ok()));
        session.trusted = self.trust.unwrap_or(session.policy == Policy::ApproveAll);
        (session.allowed_commands, session.allowed_mcp_tools) = (commands, mcp_tools);
        Ok(())
    }
}

fn prefix(given: &str) -> Result<Vec<String>> {
    let words = match shell::commands(given).as_deref() {
        Ok([words]) if words.iter().all(|word| !word.is_pattern) => words.clone(),
        other => {
            let fault = other.err().map_or("it is not one plain command", |fault| fault);
            return Err(Error::invalid(format!(
                "cannot allow the command {given:?}: {fault}; give only the words that it begins \
                 with, such as \"cargo test\""
            )));
        }
    };
    Ok(words.into_iter().map(|word| word.text).collect())
}

fn check_allowed_tools(settings: &Settings) -> Result<()> {
    let hints = settings.call.hints;
    for name in settings.session.allowed_tools.iter().flatten() {
        if name.is_empty() || name.starts_with('-') {
            return Err(Error::invalid(
                "an allowed tool's name cannot be empty or begin with \"-\"",
            ));
        }
        // Agents' own command lines take rules in this place, such as `Bash(npm test:*)`.
        let Some((tool, rule)) = name.split_once('(') else { continue };
        let step = match tool.to_lowercase() {
            tool if tool.contains("bash") || tool.contains("shell") => {
                let command = rule.trim_end_matches([')', '*', ':', ' ']);
                format!("to allow that command, use {}", hints.for_command(command))
            }
            tool if tool.contains("edit") || tool.contains("write") => {
                format!("to allow edits, use {}", hints.approve_edits)
            }
            _ => format!("give {tool:?} alone"),
        };
        return Err(Error::invalid(format!(
            "the allowed tools are names, and {name:?} is a rule; {step}"
        )));
    }
    Ok(())
}
