//! The flags and variables that several commands share, as presets.
//!
//! Structs of flags have plain comments: clap would show a doc comment as the command's summary.

use std::path::{Path, PathBuf};
use std::time::Duration;

use acp_llm::internal::{parse_duration, parse_percent, parse_wait, read_text};
use acp_llm::{Billing, Error, ErrorKind, Format, Policy, Preset, Request, Sandbox};
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use serde::{Deserialize, Serialize};

// Which agent runs, and how.
#[derive(clap::Args, Clone, Default, Serialize, Deserialize)]
#[command(next_help_heading = "Agent")]
pub(crate) struct SettingsArgs {
    /// An agent from "acp-llm agents", or an alias [env: ACP_LLM_AGENT]
    #[arg(short, long, value_name = "NAME", conflicts_with = "command")]
    agent: Option<String>,
    /// Any program that speaks ACP, with its arguments [env: ACP_LLM_COMMAND]
    #[arg(long, value_name = "\"PROGRAM ARGS\"")]
    command: Option<String>,
    /// A model from "acp-llm models" [env: ACP_LLM_MODEL]
    #[arg(short, long, value_name = "ID")]
    model: Option<String>,
    /// A reasoning effort from "acp-llm models" [env: ACP_LLM_EFFORT]
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
    /// A mode from "acp-llm models" [env: ACP_LLM_MODE]
    #[arg(long, value_name = "ID")]
    mode: Option<String>,
    /// Set another option from "acp-llm models"; may be repeated
    #[arg(short, long, value_name = "KEY=VALUE")]
    option: Vec<String>,
    /// Replace the agent's system prompt [env: ACP_LLM_SYSTEM]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    system: Option<String>,
    /// Replace the agent's system prompt with the text of a file
    #[arg(long, value_name = "FILE", conflicts_with = "system")]
    system_file: Option<PathBuf>,
    /// Add text after the system prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    append_system: Option<String>,
    /// Add the text of a file after the system prompt
    #[arg(long, value_name = "FILE", conflicts_with = "append_system")]
    append_system_file: Option<PathBuf>,
    /// Set an environment variable for the agent; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    env: Vec<String>,
    /// A JSON file that lists MCP servers under "mcpServers"
    #[arg(long, value_name = "FILE")]
    mcp_config: Option<PathBuf>,
    /// How many model calls the agent may make for one prompt
    #[arg(long, value_name = "N")]
    max_turns: Option<u32>,
    /// How long an answer may take, such as 90s or 10m [default: 1h] [env: ACP_LLM_TIMEOUT]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,

    /// The directory to work in [default: the current one]
    #[arg(long, value_name = "DIR", conflicts_with = "plain", help_heading = "Access")]
    cwd: Option<PathBuf>,
    /// Run as a plain model: in an empty directory, without the agent's tools and prompt
    #[arg(long, help_heading = "Access")]
    plain: bool,
    /// Load the directory's own agent settings, which can run programs
    #[arg(long, help_heading = "Access")]
    trust: bool,
    /// What the agent may do without asking [default: approve-reads] [env: ACP_LLM_PERMISSIONS]
    #[arg(long, value_name = "POLICY", value_parser = policy(), help_heading = "Access")]
    permissions: Option<Policy>,
    /// Let the agent run commands that begin with these words; may be repeated
    #[arg(long, value_name = "PREFIX", help_heading = "Access")]
    allow_command: Vec<String>,
    /// Let the agent call this tool of an MCP server, or all with SERVER/*; may be repeated
    #[arg(long, value_name = "SERVER/TOOL", help_heading = "Access")]
    allow_tool: Vec<String>,
    /// Which agents the kernel confines; auto is those whose profile cannot hold the policy [default: auto]
    #[arg(long, value_name = "WHEN", value_parser = sandbox(), help_heading = "Access")]
    sandbox: Option<Sandbox>,
    /// Let a confined agent read and write in this folder; may be repeated
    #[arg(long, value_name = "DIR", help_heading = "Access")]
    writable: Vec<PathBuf>,
    /// Limit the agent's own tools to these, named as the agent names them
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Access")]
    allowed_tools: Option<Vec<String>>,
    /// Fail the turn at the first refused permission, instead of letting the agent go on
    #[arg(long, help_heading = "Access")]
    fail_on_refusal: bool,

    /// What may pay; with auto, an inherited key does not replace a subscription [default: auto] [env: ACP_LLM_BILLING]
    #[arg(long, value_name = "WHO", value_parser = billing(), help_heading = "Plan")]
    billing: Option<Billing>,
    /// Start no turn once this much of the plan is used, such as 80%
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, help_heading = "Plan")]
    max_quota: Option<f64>,
    /// Wait this long at most for a limit to reset, such as 5h; 0 does not wait
    #[arg(long, value_name = "TIME", value_parser = parse_wait, help_heading = "Plan")]
    wait: Option<Duration>,
    /// Who gets the conversation if the agent cannot answer: AGENT, AGENT/MODEL or an alias, in order
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Plan")]
    fallback: Option<Vec<String>>,
}

// The settings of a command whose subject is an agent, which can then be named without a flag.
#[derive(clap::Args)]
pub(crate) struct Subject {
    /// The agent or alias [default: the one that "ask" would use]
    #[arg(value_name = "AGENT", conflicts_with_all = ["agent", "command"])]
    name: Option<String>,
    #[command(flatten)]
    settings: SettingsArgs,
}

impl Subject {
    pub(crate) fn preset(&self) -> Result<Preset, Error> {
        let mut preset = self.settings.preset()?;
        preset.agent = preset.agent.or(self.name.clone());
        Ok(preset)
    }
}

// What an answer is to be.
#[derive(clap::Args, Clone, Default)]
pub(crate) struct AnswerArgs {
    /// Answer with JSON that is valid by this JSON Schema: a file, or the schema itself
    #[arg(long, value_name = "FILE|JSON")]
    pub schema: Option<PathBuf>,
    /// Give only the agent's last message, without what it said while it worked
    #[arg(long = "final")]
    pub final_message: bool,
}

impl AnswerArgs {
    /// A request with these choices, and with no message yet.
    pub(crate) fn request(&self) -> Result<Request, Error> {
        let format = self.schema.as_deref().map(schema).transpose()?;
        let request = Request::default().format(format.unwrap_or_default()).whole_json();
        Ok(if self.final_message { request.final_message() } else { request })
    }
}

fn schema(given: &Path) -> Result<Format, Error> {
    match given.to_str().map(|text| text.trim_start_matches('\u{feff}').trim_start()) {
        Some(text) if text.starts_with('{') && !given.exists() => Format::parse_schema(text),
        _ => Format::read_schema(given),
    }
}

// Which stored conversation a turn belongs to.
#[derive(clap::Args, Clone, Default, Serialize, Deserialize)]
#[command(next_help_heading = "Conversation")]
pub(crate) struct SessionArgs {
    /// Keep the conversation under this name, or continue it
    #[arg(short, long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub session: Option<String>,
    /// Continue the last chat in this directory, or else the agent's default session there
    #[arg(short = 'c', long = "continue", conflicts_with = "session")]
    pub use_default: bool,
    /// Continue a session that the agent stored itself, by the agent's id for it
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    pub resume: Option<String>,
}

fn policy() -> impl TypedValueParser<Value = Policy> {
    let names = [Policy::DenyAll, Policy::ApproveReads, Policy::ApproveEdits, Policy::ApproveAll]
        .map(Policy::as_str);
    PossibleValuesParser::new(names).try_map(|name| name.parse())
}

fn sandbox() -> impl TypedValueParser<Value = Sandbox> {
    let names = [Sandbox::Auto, Sandbox::Always, Sandbox::Off].map(Sandbox::as_str);
    PossibleValuesParser::new(names).try_map(|name| name.parse())
}

fn billing() -> impl TypedValueParser<Value = Billing> {
    let names = [Billing::Auto, Billing::Subscription, Billing::Api].map(Billing::as_str);
    PossibleValuesParser::new(names).try_map(|name| name.parse())
}

impl SettingsArgs {
    /// The flags alone. They go over [`from_variables`], and that over the configuration.
    pub(crate) fn preset(&self) -> Result<Preset, Error> {
        let flags = self.clone();
        let mut preset = Preset::default();
        (preset.agent, preset.command) = (flags.agent, flags.command);
        (preset.model, preset.effort, preset.mode) = (flags.model, flags.effort, flags.mode);
        let read = |file: Option<PathBuf>| file.as_deref().map(read_text).transpose();
        preset.system = read(flags.system_file)?.or(flags.system);
        preset.append_system = read(flags.append_system_file)?.or(flags.append_system);
        (preset.cwd, preset.plain) = (flags.cwd, flags.plain.then_some(true));
        (preset.permissions, preset.trust) = (flags.permissions, flags.trust.then_some(true));
        (preset.max_turns, preset.timeout) = (flags.max_turns, flags.timeout);
        preset.options = pairs("--option", &flags.option)?;
        preset.env = pairs("--env", &flags.env)?;
        (preset.allow_command, preset.allow_tool) = (flags.allow_command, flags.allow_tool);
        (preset.sandbox, preset.writable) = (flags.sandbox, flags.writable);
        (preset.billing, preset.max_quota) = (flags.billing, flags.max_quota);
        (preset.wait, preset.fallback) = (flags.wait, flags.fallback);
        preset.mcp_config = flags.mcp_config;
        preset.fail_on_refusal = flags.fail_on_refusal.then_some(true);
        preset.allowed_tools = flags.allowed_tools.map(|names| {
            let names = names.iter().map(|name| name.trim().to_owned());
            names.filter(|name| !name.is_empty()).collect()
        });
        Ok(preset)
    }

    /// The flags that a session does not remember, as they can be given again, apart from `--env`.
    pub(crate) fn to_repeat(&self) -> Vec<String> {
        let path = |path: &Option<PathBuf>| path.as_ref().map(|it| it.display().to_string());
        let valued = [
            ("--agent", self.agent.clone()),
            ("--command", self.command.clone()),
            ("--mode", self.mode.clone()),
            ("--mcp-config", path(&self.mcp_config)),
            ("--max-turns", self.max_turns.map(|count| count.to_string())),
            ("--timeout", self.timeout.map(|it| humantime::format_duration(it).to_string())),
            ("--cwd", path(&self.cwd)),
            ("--permissions", self.permissions.map(|policy| policy.as_str().into())),
            ("--sandbox", self.sandbox.map(|sandbox| sandbox.as_str().into())),
            ("--allowed-tools", self.allowed_tools.as_ref().map(|names| names.join(","))),
            ("--billing", self.billing.map(|billing| billing.as_str().into())),
            ("--max-quota", self.max_quota.map(|percent| format!("{percent}%"))),
            ("--wait", self.wait.map(|it| humantime::format_duration(it).to_string())),
            ("--fallback", self.fallback.as_ref().map(|names| names.join(","))),
        ];
        let writable = self.writable.iter().map(|it| it.display().to_string()).collect();
        let repeated = [
            ("--option", &self.option),
            ("--allow-command", &self.allow_command),
            ("--allow-tool", &self.allow_tool),
            ("--writable", &writable),
        ];
        let repeated = repeated
            .into_iter()
            .flat_map(|(name, values)| values.iter().map(move |value| (name, Some(value.clone()))));
        let valued = valued.into_iter().chain(repeated);
        let switches = [
            ("--plain", self.plain),
            ("--trust", self.trust),
            ("--fail-on-refusal", self.fail_on_refusal),
        ];
        let switches = switches.into_iter().filter(|it| it.1).map(|it| it.0.to_owned());
        valued.filter_map(|(name, value)| Some(flag(name, &value?))).chain(switches).collect()
    }

    /// The names that `--env` sets.
    pub(crate) fn variable_names(&self) -> Vec<&str> {
        self.env.iter().filter_map(|pair| Some(pair.split_once('=')?.0)).collect()
    }
}

/// A flag and its value, as a shell is to read them.
pub(crate) fn flag(name: &str, value: &str) -> String {
    let separator = if value.starts_with('-') { '=' } else { ' ' };
    // Quoting fails only on NUL, which no argument can hold.
    format!("{name}{separator}{}", shlex::try_quote(value).unwrap_or_default())
}

/// Split here, not by clap, whose error would repeat a value that may be a secret.
fn pairs<C: FromIterator<(String, String)>>(flag: &str, given: &[String]) -> Result<C, Error> {
    let split = |pair: &String| match pair.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.into(), value.into())),
        _ => Err(invalid(format!("{flag} takes KEY=VALUE"))),
    };
    given.iter().map(split).collect()
}

/// What the `ACP_LLM_*` variables say.
pub(crate) fn from_variables() -> Result<Preset, Error> {
    let text = |name| variable(name, |text| Ok(text.to_owned()));
    let mut preset = Preset::default();
    (preset.agent, preset.command) = (text("ACP_LLM_AGENT")?, text("ACP_LLM_COMMAND")?);
    (preset.model, preset.effort) = (text("ACP_LLM_MODEL")?, text("ACP_LLM_EFFORT")?);
    (preset.mode, preset.system) = (text("ACP_LLM_MODE")?, text("ACP_LLM_SYSTEM")?);
    preset.permissions = variable("ACP_LLM_PERMISSIONS", str::parse)?;
    preset.billing = variable("ACP_LLM_BILLING", str::parse)?;
    preset.timeout = variable("ACP_LLM_TIMEOUT", parse_duration)?;
    Ok(preset)
}

/// An empty variable counts as unset.
pub(crate) fn variable<T>(
    name: &str,
    parse: impl FnOnce(&str) -> Result<T, Error>,
) -> Result<Option<T>, Error> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty());
    let parsed = value.map(|value| parse(value.to_str().ok_or(invalid("it is not UTF-8"))?));
    parsed.transpose().map_err(|cause| invalid(format!("{name}: {cause}")))
}

/// An error of the user's making.
pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
