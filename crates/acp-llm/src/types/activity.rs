use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{merge_fields, open_enum, text_at};

open_enum! {
    /// What sort of thing a tool of the agent's does, as the agent declares it.
    ActivityKind,
    /// A kind that is newer than this crate.
    Unknown {
        /// Reads files or data.
        Read = "read",
        /// Changes files.
        Edit = "edit",
        /// Removes files.
        Delete = "delete",
        /// Moves or renames files.
        Move = "move",
        /// Searches.
        Search = "search",
        /// Runs a command.
        Execute = "execute",
        /// Reasons or plans.
        Think = "think",
        /// Fetches from the network.
        Fetch = "fetch",
        /// Changes the session's mode.
        SwitchMode = "switch_mode",
        /// Anything else, or not declared.
        #[default]
        Other = "other",
    }
}

open_enum! {
    /// How far an activity or an entry of a plan has come.
    Status,
    /// A status that is newer than this crate.
    Unknown {
        /// Not begun.
        #[default]
        Pending = "pending",
        /// Running.
        InProgress = "in_progress",
        /// Done.
        Completed = "completed",
        /// Ended in failure.
        Failed = "failed",
    }
}

impl Status {
    /// Whether it has ended, well or not.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Completed | Self::Failed)
    }
}

/// The agent's use of one of its own tools, with all updates so far merged.
/// It is a report: the caller has nothing to run. It displays as one line.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Activity {
    /// The agent's id for it.
    pub id: String,
    /// The tool's name, where the agent gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// What sort of thing it does.
    pub kind: ActivityKind,
    /// The agent's description of it.
    pub title: String,
    /// How far it has come.
    pub status: Status,
    /// The tool's input; `{}` if the agent gives none.
    pub input: Value,
    /// The tool's output; `null` if the agent gives none.
    pub output: Value,
    /// The files that it touches.
    pub locations: Vec<Location>,
    /// What it has to show.
    pub content: Vec<ActivityContent>,
    /// The agent's `_meta`.
    pub meta: Map<String, Value>,
}

/// A place in a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Location {
    /// The file.
    pub path: String,
    /// The line, if known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
}

/// Something that an activity has to show.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ActivityContent {
    /// Text.
    Text {
        /// The text.
        text: String,
    },
    /// A change to a file.
    Diff {
        /// The file.
        path: String,
        /// The text before; none for a new file.
        old_text: Option<String>,
        /// The text after.
        new_text: String,
    },
    /// Anything else, such as an image or a terminal, as the agent sent it.
    #[serde(untagged)]
    Other(Value),
}

impl Default for Activity {
    fn default() -> Self {
        Self::new("")
    }
}

impl Activity {
    /// An activity of which nothing but the id is known.
    pub fn new(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            name: None,
            kind: ActivityKind::Other,
            title: String::new(),
            status: Status::Pending,
            input: Value::Object(Map::new()),
            output: Value::Null,
            locations: Vec::new(),
            content: Vec::new(),
            meta: Map::new(),
        }
    }

    /// What it gave, as text: its text content, else its output.
    pub fn output_text(&self) -> String {
        let texts = self.content.iter().filter_map(|content| match content {
            ActivityContent::Text { text } => Some(text.as_str()),
            _ => None,
        });
        match (texts.collect::<Vec<_>>(), &self.output) {
            (texts, _) if !texts.is_empty() => texts.join("\n"),
            (_, Value::Null) => String::new(),
            (_, Value::String(text)) => text.clone(),
            (_, output) => output.to_string(),
        }
    }

    pub(crate) fn append_text(&mut self, more: String) {
        match self.content.last_mut() {
            Some(ActivityContent::Text { text }) => text.push_str(&more),
            _ => self.content.push(ActivityContent::Text { text: more }),
        }
    }

    /// Takes in an ACP tool call or an update of one. Absent and `null` fields stay as they are.
    pub(crate) fn merge(&mut self, update: Value) {
        let Value::Object(fields) = update else { return };
        for (key, value) in fields {
            match (key.as_str(), value) {
                (_, Value::Null) => {}
                ("name", Value::String(name)) => self.name = Some(name),
                ("kind", Value::String(kind)) => self.kind = kind.into(),
                ("title", Value::String(title)) => self.title = title,
                ("status", Value::String(status)) => self.status = status.into(),
                ("rawInput", Value::String(text)) => {
                    self.input = serde_json::from_str(&text).unwrap_or(Value::String(text));
                }
                ("rawInput", input) => self.input = input,
                ("rawOutput", output) => self.output = output,
                ("locations", Value::Array(places)) => {
                    self.locations = places.iter().filter_map(location).collect();
                }
                ("content", Value::Array(items)) => {
                    self.content = items.into_iter().map(content).collect();
                }
                ("_meta", meta @ Value::Object(_)) => merge_fields(&mut self.meta, meta),
                _ => {}
            }
        }
    }
}

fn location(place: &Value) -> Option<Location> {
    Some(Location { path: text_at(place, "path")?, line: place["line"].as_u64() })
}

fn content(item: Value) -> ActivityContent {
    let known = match item["type"].as_str() {
        Some("content") => {
            text_at(&item["content"], "text").map(|text| ActivityContent::Text { text })
        }
        Some("text") => text_at(&item, "text").map(|text| ActivityContent::Text { text }),
        Some("diff") => text_at(&item, "path").map(|path| ActivityContent::Diff {
            path,
            old_text: text_at(&item, "oldText"),
            new_text: text_at(&item, "newText").unwrap_or_default(),
        }),
        _ => None,
    };
    known.unwrap_or(ActivityContent::Other(item))
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = self.title.split_whitespace().collect::<Vec<_>>().join(" ");
        write!(f, "[{}] {title} ({})", self.kind, self.status)
    }
}
