//! The caller's tools as one agent is given them, and its calls as the caller is given them.

use std::collections::HashMap;

use serde_json::Value;

use super::names::offered_names;
use crate::profile::ToolRules;
use crate::schema::Arguments;
use crate::types::{Tool, ToolCall};

/// From here on, a double cannot hold every integer.
const FIRST_INEXACT: f64 = (1u64 << 53) as f64;

#[cfg_attr(not(feature = "tools"), expect(dead_code))]
pub(crate) struct Definition {
    /// The caller's name for it.
    pub name: String,
    /// Its name on our MCP server.
    pub offered_name: String,
    /// The name by which the model calls it, as far as the profile knows.
    pub shown_name: String,
    pub description: String,
    pub arguments: Arguments,
}

pub(crate) struct Definitions {
    all: Vec<Definition>,
    by_name: HashMap<String, usize>,
    exact_numbers: bool,
    #[cfg_attr(not(feature = "tools"), expect(dead_code))]
    pub(super) needs_structured_content: bool,
}

impl Definitions {
    pub(crate) fn new(tools: &[Tool], rules: &ToolRules) -> Self {
        let named = tools.iter().zip(offered_names(tools, rules));
        Self {
            all: named.map(|(tool, offered_name)| define(tool, offered_name, rules)).collect(),
            by_name: tools.iter().map(|tool| tool.name.clone()).zip(0..).collect(),
            exact_numbers: rules.exact_numbers,
            needs_structured_content: rules.needs_structured_content,
        }
    }

    pub(crate) fn all(&self) -> &[Definition] {
        &self.all
    }

    /// The tool that the caller knows by `name`.
    pub(crate) fn named(&self, name: &str) -> Option<&Definition> {
        self.by_name.get(name).map(|at| &self.all[*at])
    }

    /// What the model calls that tool. A history may name one that is no longer offered.
    pub(crate) fn shown_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.named(name).map_or(name, |tool| &tool.shown_name)
    }

    /// A warning, if a number in the call may not be the one that the model wrote.
    pub(crate) fn rounding_notice(&self, call: &ToolCall) -> Option<String> {
        let mut unread = vec![&call.arguments];
        while let Some(value) = unread.pop() {
            match value {
                Value::Array(items) => unread.extend(items),
                Value::Object(fields) => unread.extend(fields.values()),
                Value::Number(number)
                    if number.as_f64().is_some_and(|it| it.abs() >= FIRST_INEXACT)
                        && (number.is_f64() || !self.exact_numbers) =>
                {
                    return Some(format!(
                        "the number {number} in the call of {} may have been rounded on its way \
                         from the model; have the tool take such numbers as strings",
                        call.name
                    ));
                }
                _ => {}
            }
        }
        None
    }
}

fn define(tool: &Tool, offered_name: String, rules: &ToolRules) -> Definition {
    let shown_name = format!("{}{offered_name}", rules.name_prefix);
    let arguments = Arguments::new(&tool.parameters, &rules.schema);
    // The caller's prompts speak of the tool by its own name.
    let alias = (shown_name != tool.name)
        .then(|| format!("This is the tool \"{}\". Call it by the name given here.", tool.name));
    let paragraphs = [alias.as_deref(), Some(&*tool.description), arguments.remark.as_deref()];
    let paragraphs: Vec<_> = paragraphs.into_iter().flatten().filter(|it| !it.is_empty()).collect();
    let description = paragraphs.join("\n\n");
    Definition { name: tool.name.clone(), offered_name, shown_name, description, arguments }
}
