//! The vendors' own commands for one question.

use std::env;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde_json::json;

use crate::lab::Home;

/// The words that come before the prompt.
pub(super) fn words(agent: &str) -> Result<Vec<String>> {
    Ok(match agent {
        "claude" => vec![claude_code()?.display().to_string(), "-p".into()],
        "codex" => vec!["codex".into(), "exec".into()],
        "gemini" => vec!["gemini".into(), "--skip-trust".into(), "-p".into()],
        "opencode" => vec!["opencode".into(), "run".into()],
        _ => bail!("{agent} has no command to compare with"),
    })
}

/// Points the vendor's command at the model, and switches off the reports that cannot be sent
/// without a network. The adapter reads the same settings.
pub(super) fn set_up(agent: &str, home: &Home, url: &str) -> Result<()> {
    let (file, settings) = match agent {
        // At its exit Codex sends metrics, and would wait 5 s for their server's address.
        "codex" => {
            let provider = format!(
                "name = 'mock', base_url = '{url}/v1', wire_api = 'responses', env_key = 'MOCK_KEY'"
            );
            let model = format!("model_provider = 'mock'\nmodel_providers.mock = {{ {provider} }}");
            (".codex/config.toml", format!("{model}\nanalytics.enabled = false\n"))
        }
        "gemini" => {
            let settings = json!({
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "privacy": {"usageStatisticsEnabled": false},
            });
            (".gemini/settings.json", settings.to_string())
        }
        _ => return Ok(()),
    };
    home.write(file, settings).map(drop)
}

/// The native program that comes with the adapter, which is the one that its vendor installs.
fn claude_code() -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut adapters = env::split_paths(&path).map(|folder| folder.join("claude-agent-acp"));
    let adapter = adapters.find_map(|it| it.canonicalize().ok()).context("no adapter on PATH")?;
    let scopes = adapter.ancestors().map(|folder| folder.join("@anthropic-ai"));
    let packages = scopes.flat_map(fs::read_dir).flatten().flatten();
    let mut programs = packages.map(|package| package.path().join("claude"));
    programs.find(|program| program.is_file()).context("the adapter came without Claude Code")
}
