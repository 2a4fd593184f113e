//! What is known about each agent, as data. `docs/reference/profiles.md` describes the format.

mod account;
mod activities;
mod adoption;
pub(crate) mod builtin;
mod extension;
mod facts;
mod forbids;
mod inquiry;
mod matching;
mod models;
mod policy;
mod reads;
mod recipe;
mod rules;
mod sandbox;
mod scripts;
mod setup;
mod signal;
mod template;
mod tools;

use serde::Deserialize;
use serde_json::{Map, Value};

pub(crate) use self::account::QuotaRules;
pub(crate) use self::facts::{Facts, Host};
pub(crate) use self::forbids::{Forbids, Guard, Source};
pub(crate) use self::inquiry::Inquiry;
pub(crate) use self::recipe::{Launch, Recipe, SessionSetup};
pub(crate) use self::rules::{AfterCancel, Counts, Install, LateText, Rules, UsageRules};
pub(crate) use self::setup::{Awaited, Condition, Import, Marker, Probe};
pub(crate) use self::signal::{Meaning, SignalRule};
pub(crate) use self::tools::{SchemaRules, ToolRules};
use crate::types::{Error, Result, choices, merge_fields};
use crate::util::{Digest, text_file};

/// How to find, start and read an agent.
///
/// ```
/// let profile = acp_llm::Profile::from_toml(r#"
///     command = ["my-agent", "--acp"]
///     usage.counts = "session-total"
/// "#)?;
/// # Ok::<(), acp_llm::Error>(())
/// ```
#[derive(Clone, Default, PartialEq)]
pub struct Profile(Map<String, Value>);

impl<'de> Deserialize<'de> for Profile {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::checked(Map::deserialize(from)?).map_err(serde::de::Error::custom)
    }
}

impl Profile {
    /// A profile that says only what to run.
    pub fn command(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let words = words.into_iter().map(Into::into).collect::<Value>();
        Self(Map::from_iter([("command".into(), words)]))
    }

    /// Reads a profile, or a part of one.
    pub fn from_toml(text: &str) -> Result<Self> {
        text_file::toml::<Rules>(text, "the profile")?;
        text_file::toml(text, "the profile").map(Self::unchecked)
    }

    /// The agent's name for people.
    pub fn title(&self) -> Option<&str> {
        self.0.get("title")?.as_str()
    }

    /// The version of the agent that this profile has been run against, if any.
    pub fn verified(&self) -> Option<&str> {
        self.0.get("verified")?.as_str()
    }

    /// Whether acp-llm can install the agent.
    pub fn is_installable(&self) -> bool {
        self.0.contains_key("install")
    }

    /// How a person logs in to the agent.
    pub fn login(&self) -> Option<&str> {
        self.0.get("login")?.as_str()
    }

    /// The variables that it sets for the agent in any case: its `env` table.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let table = self.0.get("env").and_then(Value::as_object).into_iter().flatten();
        table.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
    }

    fn checked(mut fields: Map<String, Value>) -> serde_json::Result<Self> {
        // Other languages' settings give a command as one line.
        if let Some(words) = fields.get("command").and_then(|it| split_command(it.as_str()?)) {
            fields.insert("command".into(), words.into());
        }
        Rules::deserialize(&fields)?;
        Ok(Self::unchecked(fields))
    }

    pub(crate) fn unchecked(fields: Map<String, Value>) -> Self {
        extension::resolve(fields)
    }

    /// The keys of `over` win, and its lists of rules follow ours.
    pub(crate) fn overridden_by(self, Self(over): Self) -> Self {
        let (ours, mut over) = (Value::Object(self.0), Value::Object(over));
        for list in ["/setup", "/signals", "/policy/forbids"] {
            if let (Some(Value::Array(ours)), Some(Value::Array(theirs))) =
                (ours.pointer(list), over.pointer_mut(list))
            {
                theirs.splice(..0, ours.iter().cloned());
            }
        }
        let mut fields = Map::new();
        [ours, over].into_iter().for_each(|layer| merge_fields(&mut fields, layer));
        Self(fields)
    }

    pub(crate) fn rules(&self) -> Result<Rules> {
        let rules = Rules::deserialize(&self.0)
            .map_err(|cause| Error::invalid(format!("the agent's profile is wrong: {cause}")))?;
        if let Some(name) = &rules.extends {
            let known = choices(name, builtin::names());
            return Err(Error::invalid(format!("a profile cannot extend {name:?}: {known}")));
        }
        Ok(Rules { digest: Digest::of(&self.0), ..rules })
    }
}

/// The words of a command line, if it has any and its quotes are closed.
pub(crate) fn split_command(line: &str) -> Option<Vec<String>> {
    // On Windows a backslash separates directories, and escapes nothing.
    let line = if cfg!(windows) { line.replace('\\', "\\\\") } else { line.into() };
    shlex::split(&line).filter(|words| !words.is_empty())
}

// Its variables may be secrets.
impl std::fmt::Debug for Profile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Profile").field("title", &self.title()).finish_non_exhaustive()
    }
}
