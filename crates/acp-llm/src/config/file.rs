//! The user's configuration file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{GatewayConfig, PoolLimits, Preset, places};
use crate::profile::{Profile, Rules, builtin};
use crate::types::{Error, ErrorKind, Result, choices, plain_text};
use crate::util::text_file;

/// The configuration file, and with it the known agents: those built in, and those that the file
/// or code adds or overrides.
///
/// ```
/// use acp_llm::{Client, Config, Profile};
/// let mut config = Config::default();
/// config.set_agent("claude", Profile::from_toml("env.ANTHROPIC_MODEL = 'sonnet'")?);
/// let client = Client::builder("claude").config(config).build()?;
/// # Ok::<(), acp_llm::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Config {
    /// What the command line uses where no flag says otherwise.
    pub defaults: Preset,
    /// Settings under a name of their own, which the command line and the gateway take for an
    /// agent's.
    pub aliases: BTreeMap<String, Preset>,
    /// The limits of the command line's and the gateway's pool.
    pub pool: PoolLimits,
    /// The gateway's settings.
    pub gateway: GatewayConfig,
    agents: BTreeMap<String, Profile>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File<P: Default> {
    defaults: Preset,
    aliases: BTreeMap<String, Preset>,
    pool: PoolLimits,
    gateway: GatewayConfig,
    agents: BTreeMap<String, P>,
}

impl Config {
    /// The user's file, if there is one: `ACP_LLM_CONFIG`, or `acp-llm/config.toml` in the usual place.
    pub fn load() -> Result<Self> {
        match places::config_file() {
            Ok(path) if path.exists() || places::given("ACP_LLM_CONFIG").is_some() => {
                Self::read(path)
            }
            _ => Ok(Self::default()),
        }
    }

    /// Reads a file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_path(path.as_ref())
    }

    /// It is not generic, so that its parsers are compiled once.
    fn read_path(path: &Path) -> Result<Self> {
        let (text, source) = (text_file::read(path)?, path.display().to_string());
        // Profiles are kept as they were written, to be merged; only here can errors have lines.
        text_file::toml::<File<Rules>>(&text, &source)?;
        let file: File<Map<String, Value>> = text_file::toml(&text, &source)?;
        let File { defaults, aliases, pool, gateway, agents } = file;
        let mut config = Self { defaults, aliases, pool, gateway, agents: BTreeMap::new() };
        let absolute = std::path::absolute(path).unwrap_or_default();
        let folder = absolute.parent().unwrap_or(&absolute);
        let aliases = config.aliases.iter_mut().map(|(name, preset)| (Some(name), preset));
        for (alias, preset) in aliases.chain([(None, &mut config.defaults)]) {
            preset.anchor(folder);
            preset.mark_as_read(alias);
        }
        let wrong = |word: &str, fault: String| {
            let line = text
                .lines()
                .position(|line| !line.trim_start().starts_with('#') && line.contains(word));
            Error::invalid(format!("{source}, line {}: {fault}", line.unwrap_or(0) + 1))
        };
        let (pool, gateway) = (&config.pool, &config.gateway);
        let mut limits = vec![
            ("pool", "processes", pool.processes),
            ("pool", "sessions", pool.sessions),
            ("gateway", "max-request-bytes", gateway.max_request_bytes),
            ("gateway", "max-pending-bytes", gateway.max_pending_bytes),
            ("gateway", "max-messages", gateway.max_messages),
            ("gateway", "max-json-values", gateway.max_json_values),
        ];
        for (name, fields) in &agents {
            let given = |key| Some((&**name, key, fields.get(key)?.as_u64()? as usize));
            limits.extend(["max-sessions", "retire-after"].into_iter().filter_map(given));
        }
        if let Some((table, key, _)) = limits.into_iter().find(|(.., limit)| *limit == 0) {
            return Err(wrong(key, format!("{table}.{key} must be at least 1")));
        }
        for (name, mut fields) in agents {
            match fields.get_mut("command").and_then(|command| command.get_mut(0)) {
                Some(Value::String(program)) => anchor_program(program, folder),
                _ if builtin::names().any(|known| known.eq_ignore_ascii_case(&name)) => {}
                _ => {
                    let known = choices(&name, builtin::names());
                    return Err(wrong(
                        &name,
                        format!("a new agent needs a command; for a known one, {known}"),
                    ));
                }
            }
            config.set_agent(&name, Profile::unchecked(fields));
        }
        let presets = config.aliases.values().chain([&config.defaults]);
        for name in presets.filter_map(|preset| preset.agent.as_ref()) {
            if !config.aliases.keys().any(|alias| alias.eq_ignore_ascii_case(name)) {
                config.profile(name).map_err(|unknown| wrong(name, unknown.to_string()))?;
            }
        }
        Ok(config)
    }

    /// Adds an agent, or overrides the keys that `profile` has in a known one. Its `setup` rules
    /// follow the known ones.
    pub fn set_agent(&mut self, name: &str, profile: Profile) {
        let known = self.agents.entry(name.to_lowercase()).or_default();
        *known = std::mem::take(known).overridden_by(profile);
    }

    /// The names of all known agents, the verified first.
    pub fn agent_names(&self) -> Vec<&str> {
        let added = self.agents.keys().filter(|name| !builtin::names().any(|it| it == *name));
        builtin::names().map(|name| -> &str { name }).chain(added.map(String::as_str)).collect()
    }

    /// The profile of the agent with this name.
    pub fn profile(&self, name: &str) -> Result<Profile> {
        let name = name.trim().to_lowercase();
        match (builtin::get(&name), self.agents.get(&name).cloned()) {
            (Some(known), Some(over)) => Ok(known.overridden_by(over)),
            (Some(profile), None) | (None, Some(profile)) => Ok(profile),
            (None, None) => Err(Error::new(
                ErrorKind::AgentNotFound,
                format!(
                    "there is no agent {name:?}: {}",
                    choices(
                        &name,
                        self.agent_names()
                            .into_iter()
                            .chain(self.aliases.keys().map(String::as_str))
                    )
                ),
            )),
        }
    }
}

/// A path that may begin with `~`, from `folder`.
pub fn anchored(path: &Path, folder: &Path) -> PathBuf {
    let at_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
    at_home.map_or_else(|| folder.join(path), |(rest, home)| home.join(rest))
}

/// A bare name is looked for on PATH. A path must not lead into whatever project is current.
pub(super) fn anchor_program(program: &mut String, folder: &Path) {
    if program.contains(std::path::is_separator) {
        *program = anchored(program.as_ref(), folder).to_string_lossy().into();
    }
}

/// Reads a length of time as flags and files give it: `90s`, `10m`, `1h30m`, or seconds alone.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let seconds = text.trim().parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    let length = seconds.or_else(|| humantime::parse_duration(&text.to_lowercase()).ok());
    length.filter(|length| !length.is_zero()).ok_or_else(|| {
        Error::invalid(format!("{text:?} is no length of time; write it like 90s, 10m or 1h"))
    })
}

pub(crate) fn duration<'de, D: serde::Deserializer<'de>, T: From<Duration>>(
    from: D,
) -> Result<T, D::Error> {
    let text = plain_text(&Value::deserialize(from)?);
    parse_duration(&text).map(Into::into).map_err(serde::de::Error::custom)
}

/// Like [`parse_duration`], but 0 turns off a wait that is set elsewhere.
pub fn parse_wait(text: &str) -> Result<Duration> {
    match text.trim() {
        "0" | "0s" => Ok(Duration::ZERO),
        _ => parse_duration(text),
    }
}

pub(crate) fn wait<'de, D: serde::Deserializer<'de>>(
    from: D,
) -> Result<Option<Duration>, D::Error> {
    let text = plain_text(&Value::deserialize(from)?);
    parse_wait(&text).map(Some).map_err(serde::de::Error::custom)
}

/// Reads a share of a plan as flags and files give it: `80%`, or 80 alone.
pub fn parse_percent(text: &str) -> Result<f64> {
    let (number, has_sign) = text.trim().strip_suffix('%').map_or((text, false), |it| (it, true));
    // Without the sign, 0.8 was likely meant as 80%.
    let is_clear =
        |percent: &f64| *percent > 0.0 && *percent <= 100.0 && (has_sign || *percent > 1.0);
    number.trim().parse().ok().filter(is_clear).ok_or_else(|| {
        Error::invalid(format!("{text:?} is no share of a plan; write it like 80%, up to 100%"))
    })
}

pub(crate) fn percent<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    let text = plain_text(&Value::deserialize(from)?);
    parse_percent(&text).map(Some).map_err(serde::de::Error::custom)
}
