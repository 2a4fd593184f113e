//! What a request says, whatever its API.

use serde_json::Value;

use crate::items;

pub(super) struct Conversation<'a> {
    pub(super) entries: Vec<Entry>,
    pub(super) tools: Vec<Tool>,
    pub(super) system: String,
    /// The schema that the answer must have.
    pub(super) schema: &'a Value,
}

pub(super) enum Entry {
    /// The text blocks of a user's message.
    User(Vec<String>),
    Answer,
    Call,
    Result(String),
}

#[derive(Clone, Default)]
pub(super) struct Tool {
    pub(super) name: String,
    pub(super) namespace: Option<String>,
    /// Takes free text rather than JSON.
    pub(super) custom: bool,
}

impl Tool {
    pub(super) fn named(name: &Value) -> Self {
        Self { name: name.as_str().unwrap_or_default().to_owned(), ..Self::default() }
    }
}

impl Conversation<'_> {
    /// The answer to a request that the agent makes for its own ends.
    /// Those quote the conversation, so playing its script would run each tool twice.
    pub(super) fn side_answer(&self) -> Option<&'static str> {
        const PURPOSES: [&str; 3] = ["title generator", "memory extraction", "classifier"];
        if self.schema["properties"].get("title").is_some() {
            return Some(r#"{"title":"Scripted"}"#);
        }
        let opening = self.system[..self.system.floor_char_boundary(300)].to_lowercase();
        let has_purpose = PURPOSES.iter().any(|purpose| opening.contains(purpose));
        (has_purpose || !self.schema.is_null()).then_some("ok")
    }

    /// The offered tool that has this name, or else one whose name ends with it.
    pub(super) fn tool(&self, name: &str) -> Tool {
        let exact = self.tools.iter().find(|tool| tool.name == name);
        let found = exact.or_else(|| self.tools.iter().find(|tool| tool.name.ends_with(name)));
        found.cloned().unwrap_or_else(|| Tool::named(&name.into()))
    }
}

/// The texts of content that is a string or a list of blocks.
pub(super) fn texts(content: &Value) -> Vec<String> {
    let blocks = items(content).iter().filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).map(str::to_owned).collect()
}

pub(super) fn joined(content: &Value) -> String {
    texts(content).join("\n")
}
