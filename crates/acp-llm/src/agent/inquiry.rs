//! Puts one of its profile's inquiries to a running agent.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::process::{Launcher, command};
use super::{ProcessSpec, Progress, RunningAgent};
use crate::profile::Inquiry;
use crate::util::Digest;

pub(super) type Answers = Mutex<HashMap<Digest, Arc<str>>>;

impl RunningAgent {
    /// The agent's list, if it gave one. A process is asked only until it has.
    pub(crate) async fn inquire(&self, spec: &ProcessSpec, inquiry: &Inquiry) -> Option<Arc<str>> {
        let key = Digest::of(&(&inquiry.method, &inquiry.command));
        let mut answers = self.answers.lock().await;
        if let Some(known) = answers.get(&key) {
            return Some(known.clone());
        }
        let ask = async {
            match &inquiry.method {
                Some(method) => {
                    Some(self.call(&spec.settings, method, &json!({})).await.ok()?.to_string())
                }
                None => self.output_of(&inquiry.command, spec).await,
            }
        };
        let list = timeout(spec.settings.call.deadlines.start, ask).await.ok()??;
        Some(answers.entry(key).or_insert(list.into()).clone())
    }

    /// Runs the command that the first session will need while the agent is still starting.
    pub(super) async fn inquire_ahead(&self, spec: &ProcessSpec) {
        let has_servers = !spec.settings.session.mcp_servers.is_empty();
        let inquiry = spec.settings.profile().clashing_servers.as_ref();
        if let Some(inquiry) = inquiry.filter(|it| has_servers && it.method.is_none()) {
            self.inquire(spec, inquiry).await;
        }
    }

    async fn output_of(&self, words: &[String], spec: &ProcessSpec) -> Option<String> {
        let (program, arguments) = words.split_first()?;
        let launcher = Launcher::find(spec, &Progress::default()).await.ok()?;
        let mut command = launcher.interactive(Some(program));
        let files = self.files();
        command.args(arguments).current_dir(spec.settings.workspace().unwrap_or(&files));
        // These switches keep the user's and the project's plugins from running.
        let variables = spec.recipe(&files).launch.env;
        command.envs(variables.iter().filter_map(|(name, value)| Some((name, value.as_str()?))));
        launcher.confine(&mut command, self.scratch.as_ref()).ok()?;
        let output = command::output(&command).await.ok().filter(|it| it.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).into())
    }
}
