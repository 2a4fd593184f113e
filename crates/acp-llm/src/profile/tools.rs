//! What an agent does with the caller's tools.

use serde::Deserialize;

use super::matching::{Matcher, Patterns};

#[derive(Clone, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct ToolRules {
    pub named_by: Vec<Matcher>,
    pub never_asks: bool,
    /// The method that adds a user's message to a running turn, in time for its next model call.
    pub steering: Option<String>,
    pub parallel: bool,
    pub gather_ms: u64,
    pub result_limit: usize,
    pub result_images: bool,
    /// Text that the agent would change, were it in a result.
    pub result_changes: Patterns,
    /// Goes after a result that may be JSON.
    pub json_suffix: String,
    /// Each result must have `structuredContent`, if only an empty one.
    pub needs_structured_content: bool,
    /// None: it is learnt from the agent's first turn with tools.
    pub listed_on_prompt: Option<bool>,
    /// What the agent puts before a tool's name for its model.
    pub name_prefix: String,
    /// The punctuation in a tool's name that it leaves as it is. None: that is unknown.
    pub name_punctuation: Option<String>,
    /// It makes one underscore of several in a row.
    pub joins_underscores: bool,
    /// Names of its own, which the caller's tools cannot have.
    pub reserved_names: Vec<String>,
    /// Whether integers that no double holds pass through it unchanged.
    pub exact_numbers: bool,
    pub schema: SchemaRules,
}

impl Default for ToolRules {
    fn default() -> Self {
        Self {
            named_by: Vec::new(),
            never_asks: false,
            steering: None,
            parallel: true,
            gather_ms: 5,
            result_limit: usize::MAX,
            result_images: true,
            result_changes: Patterns::default(),
            json_suffix: String::new(),
            needs_structured_content: false,
            listed_on_prompt: None,
            name_prefix: String::new(),
            name_punctuation: None,
            joins_underscores: false,
            reserved_names: Vec::new(),
            exact_numbers: false,
            schema: SchemaRules::default(),
        }
    }
}

/// What an agent does to the schema of a tool's parameters.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct SchemaRules {
    /// None: every keyword but those in `drops`.
    keeps: Option<Vec<String>>,
    drops: Vec<String>,
    /// Keywords on which it can fail.
    pub rejects: Vec<String>,
    pub size_limit: Option<usize>,
    pub sorts_properties: bool,
    pub forbids_other_arguments: bool,
    pub enums_become_strings: bool,
    pub any_argument_name: bool,
    pub added_arguments: Vec<String>,
}

impl SchemaRules {
    pub(crate) fn keeps(&self, keyword: &str) -> bool {
        let is_in = |list: &Vec<String>| list.iter().any(|it| it == keyword);
        self.keeps.as_ref().is_none_or(is_in) && !is_in(&self.drops)
    }
}
