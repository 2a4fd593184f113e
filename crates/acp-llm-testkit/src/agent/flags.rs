//! The scripted agent's command line.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::account::Account;
use crate::replies::Replies;
use crate::script::millis;

const CAPABILITIES: [&str; 8] =
    ["image", "audio", "embedded", "mcp-http", "mcp-sse", "close", "load", "resume"];

#[derive(Default)]
pub(super) struct Flags {
    pub(super) args: Vec<String>,
    pub(super) log: Option<PathBuf>,
    pub(super) start_delay: Duration,
    pub(super) new_delay: Duration,
    pub(super) hang_on: Vec<String>,
    pub(super) exit_on: Vec<String>,
    pub(super) fail_first_start: Option<PathBuf>,
    pub(super) stop_reading: bool,
    pub(super) ignore_cancel: bool,
    pub(super) ignore_eof: bool,
    pub(super) banner: Option<String>,
    capabilities: Vec<&'static str>,
    pub(super) store: Option<PathBuf>,
    pub(super) replay_after: Option<Duration>,
    pub(super) needs_auth: Option<Stage>,
    pub(super) account: Option<Account>,
    pub(super) legacy_models: bool,
    pub(super) forks: bool,
    pub(super) clears: bool,
    pub(super) ignore_options: bool,
    pub(super) list_tools_after: Option<Duration>,
    pub(super) list_tools_on_prompt: bool,
    pub(super) system_prompt: Option<Value>,
    pub(super) usage: Usage,
    pub(super) replies: Replies,
    /// This process is what the `child` verb starts.
    pub(super) idle: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Open,
    Prompt,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Usage {
    #[default]
    Turn,
    SessionTotal,
    ChunkMeta,
    None,
}

impl Flags {
    pub(super) fn parse(args: Vec<String>) -> Result<Self, String> {
        let mut flags = Self { capabilities: CAPABILITIES.into(), ..Self::default() };
        let mut words = args.iter().map(String::as_str);
        // Whatever follows `--` is only reported, so that tests can see which arguments arrive.
        while let Some(flag) = words.next().filter(|&word| word != "--") {
            flags.set(flag, &mut words).map_err(|cause| format!("{flag}: {cause}"))?;
        }
        Ok(Self { args, ..flags })
    }

    fn set<'a>(
        &mut self,
        flag: &str,
        words: &mut impl Iterator<Item = &'a str>,
    ) -> Result<(), String> {
        let mut value = || words.next().ok_or("a value must follow");
        match flag {
            "--log" => self.log = Some(value()?.into()),
            "--start-ms" => self.start_delay = millis(value()?)?,
            "--new-ms" => self.new_delay = millis(value()?)?,
            "--hang-on" => self.hang_on.push(value()?.into()),
            "--exit-on" => self.exit_on.push(value()?.into()),
            "--fail-first-start" => self.fail_first_start = Some(value()?.into()),
            "--stop-reading" => self.stop_reading = true,
            "--ignore-cancel" => self.ignore_cancel = true,
            "--ignore-eof" => self.ignore_eof = true,
            "--banner" => self.banner = Some(value()?.into()),
            "--capabilities" => self.capabilities = capabilities(value()?)?,
            "--store" => self.store = Some(value()?.into()),
            "--replay-after-ms" => self.replay_after = Some(millis(value()?)?),
            "--needs-auth" => {
                self.needs_auth = Some(match value()? {
                    "open" => Stage::Open,
                    "prompt" => Stage::Prompt,
                    _ => return Err("expected open or prompt".into()),
                });
            }
            "--account" => self.account = Some(Account(value()?.into())),
            "--forks" => self.forks = true,
            "--clears" => self.clears = true,
            "--legacy-models" => self.legacy_models = true,
            "--ignore-options" => self.ignore_options = true,
            "--list-tools-after-ms" => self.list_tools_after = Some(millis(value()?)?),
            "--list-tools-on-prompt" => self.list_tools_on_prompt = true,
            "--system-prompt" => {
                self.system_prompt = Some(match value()? {
                    "append" => json!({}),
                    "override" => json!({"mode": {"override": {}}}),
                    _ => return Err("expected append or override".into()),
                });
            }
            "--usage" => {
                self.usage = match value()? {
                    "turn" => Usage::Turn,
                    "session-total" => Usage::SessionTotal,
                    "chunk-meta" => Usage::ChunkMeta,
                    "none" => Usage::None,
                    _ => return Err("expected turn, session-total, chunk-meta or none".into()),
                };
            }
            "--replies" => self.replies = Replies::read(value()?.as_ref())?,
            "--idle" => self.idle = true,
            // acp-llm recognises this program by these words: see its profiles/scripted.toml.
            _ => return Err("no such flag; put `--` before arguments that it should ignore".into()),
        }
        Ok(())
    }

    pub(super) fn can(&self, capability: &str) -> bool {
        self.capabilities.contains(&capability)
    }
}

fn capabilities(list: &str) -> Result<Vec<&'static str>, String> {
    let known = |name| {
        let found = CAPABILITIES.into_iter().find(|&known| known == name);
        found.ok_or_else(|| format!("{name:?} is not one of {}", CAPABILITIES.join(",")))
    };
    list.split(',').filter(|name| !matches!(*name, "" | "none")).map(known).collect()
}
