//! Asks an agent what its models can be sent, in the way that its profile gives.

use serde_json::json;
use tokio::time::timeout;

use super::process::{Launcher, command};
use super::{ProcessSpec, Progress, RunningAgent};
use crate::profile::ModelInputs;

impl RunningAgent {
    /// The agent's answer, if it gave one. A process is asked until it has.
    pub(crate) async fn model_list(&self, spec: &ProcessSpec, rules: &ModelInputs) -> Option<&str> {
        let ask = async {
            match &rules.method {
                Some(method) => {
                    Some(self.call(&spec.settings, method, &json!({})).await.ok()?.to_string())
                }
                None => self.output_of(&rules.command, spec).await,
            }
        };
        let limit = spec.settings.call.deadlines.start;
        let in_time = || async { timeout(limit, ask).await.ok().flatten().ok_or(()) };
        self.model_list.get_or_try_init(in_time).await.ok().map(String::as_str)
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
        let output = command::output(&command).await.ok().filter(|it| it.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).into())
    }
}
