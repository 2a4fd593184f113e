//! The library knows only functions with flat names. This keeps what each tool is to its caller.

use std::collections::HashMap;

use acp_llm::ToolCall;
use serde_json::Value;

/// The one argument of the function that stands for a free-text tool.
pub(super) const FREE_TEXT_ARGUMENT: &str = "input";
/// Both the type and the name of the tool with which a client searches for more tools.
pub(super) const TOOL_SEARCH: &str = "tool_search";
/// To OpenAI, a tool without a namespace is in this one.
const DEFAULT_NAMESPACE: &str = "functions";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ToolKind {
    Function,
    FreeText,
    Search,
}

/// By flat name. A function outside any namespace has no entry.
#[derive(Clone, Default)]
pub(crate) struct ToolShapes(HashMap<String, (Option<String>, String, ToolKind)>);

#[derive(Clone, Copy)]
pub(crate) struct ToolShape<'a> {
    pub namespace: Option<&'a str>,
    pub name: &'a str,
    pub kind: ToolKind,
}

impl ToolShapes {
    /// Gives the tool's flat name.
    pub(super) fn add(&mut self, namespace: Option<&str>, name: String, kind: ToolKind) -> String {
        if namespace.is_none() && kind == ToolKind::Function {
            return name;
        }
        let flat = flat_name(namespace, name.clone());
        self.0.insert(flat.clone(), (namespace.map(Into::into), name, kind));
        flat
    }

    pub(super) fn of<'a>(&'a self, flat: &'a str) -> ToolShape<'a> {
        self.0.get(flat).map_or(ToolShape::function(flat), |(namespace, name, kind)| ToolShape {
            namespace: namespace.as_deref(),
            name,
            kind: *kind,
        })
    }
}

impl<'a> ToolShape<'a> {
    pub(super) fn function(name: &'a str) -> Self {
        Self { namespace: None, name, kind: ToolKind::Function }
    }

    /// What the caller is given: the free text, or else the arguments as JSON.
    pub(super) fn input(self, call: &ToolCall) -> String {
        match &call.arguments[FREE_TEXT_ARGUMENT] {
            Value::String(text) if self.kind == ToolKind::FreeText => text.clone(),
            _ => call.arguments.to_string(),
        }
    }
}

/// It needs no list of tools, so a history can hold calls of tools that are no longer offered.
pub(super) fn flat_name(namespace: Option<&str>, name: String) -> String {
    match namespace {
        None | Some("" | DEFAULT_NAMESPACE) => name,
        Some(namespace) => format!("{}__{name}", namespace.trim_end_matches('_')),
    }
}
