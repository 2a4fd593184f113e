//! The scripts that are compiled in, and the preloading of scripts into Node.

use serde_json::json;

use super::setup::Setup;
use super::{Host, Launch};
use crate::types::{choices, plain_text};

macro_rules! script_files {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../../profiles/scripts/", $name)))),*]
    };
}

const SCRIPTS: &[(&str, &str)] = script_files![
    "claude/clear.cjs",
    "claude/direct-line.cjs",
    "claude/login-checks.cjs",
    "claude/no-proxy.cjs",
    "claude/rewind.cjs",
    "cline/mentions.cjs",
    "cline/restore.cjs",
    "codex/app-server.cjs",
    "codex/ask.cjs",
    "codex/launcher.cjs",
    "codex/losses.cjs",
    "codex/markup.cjs",
    "codex/new-threads.cjs",
    "codex/no-proxy.cjs",
    "codex/relay.cjs",
    "codex/resumed-threads.cjs",
    "codex/forked-threads.cjs",
    "codex/wrapper.sh",
    "gemini/failed-servers.cjs",
    "gemini/finish-reason.cjs",
    "gemini/system-prompt.cjs",
    "hermes/patch.py",
    "node/preload.cjs",
    "node/shared.cjs",
    "opencode/finish-reason.js",
    "opencode/shell.sh",
    "pi/extension.cjs",
    "pi/failures.cjs",
    "pi/images.cjs",
    "pi/permissions.cjs",
    "pi/version.sh",
    "pi/wrapper.cjs",
    "pi/wrapper.sh",
    "python-patch/acp_llm_tools.py",
    "python-patch/sitecustomize.py",
    "qwen/answers.cjs",
    "qwen/bundle.cjs",
    "qwen/finish-reason.cjs",
    "qwen/locks.cjs",
    "qwen/no-proxy.cjs",
    "qwen/project-settings.cjs",
    "qwen/repeated-text.cjs",
    "qwen/retries.cjs",
    "stream-watch/stream-watch.cjs",
    "vibe/patch.py",
];
/// The one script that Node is told of. It loads those that the plan beside it names.
const LOADER: &str = "node/preload.cjs";
const PLAN: &str = "node/preload.json";
const OPTIONS: &str = "NODE_OPTIONS";

pub(super) fn text_of(name: &str) -> Result<&'static str, String> {
    let found = SCRIPTS.iter().find(|(known, _)| *known == name);
    found.map(|(_, text)| *text).ok_or_else(|| {
        let known = choices(name, SCRIPTS.iter().map(|(known, _)| *known));
        format!("there is no script {name:?}: {known}")
    })
}

/// What the rules so far want loaded into Node.
#[derive(Default)]
pub(super) struct Preload {
    scripts: Vec<String>,
    until: Option<String>,
}

impl Preload {
    pub(super) fn add(&mut self, setup: &Setup) {
        self.scripts.extend_from_slice(&setup.preload);
        self.until = setup.preload_until.clone().or(self.until.take());
    }

    pub(super) fn apply(self, launch: &mut Launch, host: &Host<'_>) -> Result<(), String> {
        let Self { scripts, until } = self;
        if scripts.is_empty() && !launch.compile_cache {
            return Ok(());
        }
        for name in scripts.iter().map(String::as_str).chain([LOADER]) {
            if !launch.files.contains_key(name) {
                text_of(name)?;
                for (name, text) in modules_beside(name) {
                    launch.files.entry(name).or_insert_with(|| text.into());
                }
            }
        }
        // Between quotes, Node takes a backslash for an escape.
        let loader = host.files.join(LOADER).to_string_lossy().replace('\\', r"\\");
        let option = format!(r#"--require "{}""#, loader.replace('"', r#"\""#));
        let others = launch.env.get(OPTIONS).map(plain_text).or_else(|| (host.variable)(OPTIONS));
        let others = others.or_else(|| launch.default_env.get(OPTIONS).map(plain_text));
        launch
            .env
            .insert(OPTIONS.into(), format!("{option} {}", others.unwrap_or_default()).into());
        launch
            .files
            .insert(PLAN.into(), json!({"option": option, "until": until, "scripts": scripts}));
        Ok(())
    }
}

/// A script, and those that it may require.
fn modules_beside(name: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let is_beside = move |other: &str| other.split('/').next() == name.split('/').next();
    SCRIPTS.iter().copied().filter(move |(other, _)| is_beside(other) && other.ends_with(".cjs"))
}
