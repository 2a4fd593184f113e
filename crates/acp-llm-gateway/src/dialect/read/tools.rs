//! The caller's tools, and its choice among them.

use std::collections::{HashMap, HashSet};

use acp_llm::{Tool, ToolChoice};
use serde_json::{Value, json};

use crate::dialect::fields::unknown;
use crate::dialect::tool_shapes::{FREE_TEXT_ARGUMENT, TOOL_SEARCH, ToolKind, flat_name};
use crate::dialect::{Fields, ModelRequest, RequestParser};
use crate::error::{ApiError, Result};

const SCHEMA_KEYS: [&str; 3] = ["parameters", "input_schema", "inputSchema"];
/// They are named in a header, which proxies keep short.
const MOST_NAMED_TOOLS: usize = 16;
const LONGEST_TYPE: usize = 64;

struct Namespace {
    name: String,
    description: String,
}

struct ToolReader<'a> {
    request: &'a mut ModelRequest,
    /// The types and the names of the hosted tools.
    left_out: HashSet<String>,
}

/// Reads `tools`, the tools that the conversation has added, and `tool_choice`.
pub(crate) fn tools(body: &mut Fields, parser: &mut RequestParser<'_>) -> Result<()> {
    let mut reader = ToolReader { request: &mut parser.request, left_out: HashSet::new() };
    body.each("tools", |tool| reader.add(tool, None))?;
    if !parser.added_tools.is_empty() {
        for tool in std::mem::take(&mut parser.added_tools) {
            let added = Fields::of(tool).and_then(|tool| reader.add(tool, None));
            added.map_err(|error| error.within("input[].tools[]"))?;
        }
        keep_last_definitions(&mut reader.request.tools);
    }
    if body.peek("web_search_options").is_some() {
        reader.request.ignore("web_search_options");
    }
    let choice = match body.peek("tool_choice") {
        Some(Value::String(word)) => Some(mode("tool_choice", word)?),
        _ => body.object("tool_choice", |choice| reader.choice(choice))?,
    };
    let ToolReader { request, left_out } = reader;
    request.tool_choice = choice.unwrap_or_default();
    let is_offered = |name: &String| request.tools.iter().any(|tool| tool.name == *name);
    let forces_hosted = match &request.tool_choice {
        ToolChoice::Required => request.tools.is_empty() && !left_out.is_empty(),
        ToolChoice::Named(name) => left_out.contains(name) && !is_offered(name),
        _ => false,
    };
    if forces_hosted {
        return Err(ApiError::field(
            "tool_choice",
            "forces a hosted tool, which the gateway lacks; offer a function tool, or use auto",
        ));
    }
    if body.flag("parallel_tool_calls")? == Some(false) && !request.tools.is_empty() {
        request.ignore("parallel_tool_calls");
    }
    Ok(())
}

impl ToolReader<'_> {
    fn add(&mut self, mut tool: Fields, namespace: Option<&Namespace>) -> Result<()> {
        let is_run_by_client = tool.peek("execution").is_some_and(|by| by == "client");
        let has_schema = SCHEMA_KEYS.iter().any(|key| tool.is_set(key));
        let is_function = has_schema || tool.has_object("function");
        let (kind, key) = match tool.text("type")?.as_deref() {
            Some("function") | None => (ToolKind::Function, "function"),
            // Anthropic calls a function "custom", and OpenAI a tool that takes free text.
            Some("custom") if is_function => (ToolKind::Function, "function"),
            Some("custom") => (ToolKind::FreeText, "custom"),
            Some(TOOL_SEARCH) if is_run_by_client => (ToolKind::Search, TOOL_SEARCH),
            Some("namespace") if namespace.is_none() => {
                let name = tool.required("name")?;
                let description = tool.text("description")?.unwrap_or_default();
                let namespace = Namespace { name, description };
                return tool.each("tools", |tool| self.add(tool, Some(&namespace)));
            }
            Some(other) if other == TOOL_SEARCH || (!is_function && is_hosted_type(other)) => {
                self.leave_out(other, tool.text("name")?);
                return Ok(());
            }
            Some(other) => return Err(unknown("type", other, "function, custom and namespace")),
        };
        tool.nested_or_flat(key, |tool| self.define(tool, kind, namespace))
    }

    fn define(
        &mut self,
        mut tool: Fields,
        kind: ToolKind,
        namespace: Option<&Namespace>,
    ) -> Result<()> {
        let name =
            if kind == ToolKind::Search { TOOL_SEARCH.into() } else { tool.required("name")? };
        let mut description = tool.text("description")?.unwrap_or_default();
        if let Some(group) = namespace.filter(|it| !it.description.is_empty()) {
            description = format!("{}: {}\n\n{description}", group.name, group.description);
        }
        let parameters = if kind == ToolKind::FreeText {
            description.extend(tool.object("format", grammar)?);
            let about = "The whole input, as free text. The tool gets only this string's content.";
            json!({
                "type": "object", "required": [FREE_TEXT_ARGUMENT],
                "properties": {FREE_TEXT_ARGUMENT: {"type": "string", "description": about}},
            })
        } else {
            tool.take(tool.first_of(SCHEMA_KEYS)).unwrap_or_default()
        };
        let name = self.request.tool_shapes.add(namespace.map(|it| &*it.name), name, kind);
        self.request.tools.push(Tool::new(name, description, parameters));
        Ok(())
    }

    fn leave_out(&mut self, kind: &str, name: Option<String>) {
        if self.left_out.insert(kind.into()) && self.left_out.len() <= MOST_NAMED_TOOLS {
            self.request.ignore(format!("tools.{kind}"));
            self.request.notice(format!(
                "the hosted tool {kind} was left out, as only its vendor's API defines it"
            ));
        }
        self.left_out.extend(name);
    }

    fn choice(&mut self, choice: Fields) -> Result<ToolChoice> {
        if choice.is_set("disable_parallel_tool_use") {
            self.request.ignore("tool_choice.disable_parallel_tool_use");
        }
        match choice.peek("type").and_then(Value::as_str) {
            Some(word @ ("auto" | "none" | "required" | "any")) => mode("type", word),
            Some("allowed_tools") => choice.nested_or_flat("allowed_tools", |mut allowed| {
                let mut names = HashSet::new();
                allowed.each("tools", |it| chosen(it).map(|name| _ = names.insert(name)))?;
                let ModelRequest { tools, tool_shapes, .. } = self.request;
                tools.retain(|tool| {
                    let namespace = tool_shapes.of(&tool.name).namespace;
                    names.contains(&tool.name) || namespace.is_some_and(|it| names.contains(it))
                });
                mode("mode", allowed.text("mode")?.as_deref().unwrap_or("auto"))
            }),
            _ => chosen(choice).map(ToolChoice::Named),
        }
    }
}

/// The name of the tool that a choice means. For a hosted tool that is its type.
fn chosen(mut choice: Fields) -> Result<String> {
    let key = match choice.text("type")? {
        Some(kind) if !["function", "custom", "tool", "namespace"].contains(&&*kind) => {
            return Ok(kind);
        }
        _ => choice.first_of(["function", "custom"]),
    };
    choice.nested_or_flat(key, |mut it| {
        Ok(flat_name(it.text("namespace")?.as_deref(), it.required("name")?))
    })
}

fn mode(key: &str, word: &str) -> Result<ToolChoice> {
    match word {
        "auto" => Ok(ToolChoice::Auto),
        "none" => Ok(ToolChoice::None),
        "required" | "any" => Ok(ToolChoice::Required),
        other => Err(unknown(key, other, "auto, none, required or a function")),
    }
}

/// Vendors add hosted tools all the time, so any word that could be the type of one counts.
fn is_hosted_type(word: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-:.".contains(&byte);
    word != "namespace" && (1..=LONGEST_TYPE).contains(&word.len()) && word.bytes().all(is_allowed)
}

/// What to add to the description of a tool with this `format`.
fn grammar(format: Fields) -> Result<String> {
    format.nested_or_flat("grammar", |mut grammar| {
        let syntax = grammar.text("syntax")?.unwrap_or_default();
        let rule = |text| format!("\n\nThe input must match this {syntax} grammar:\n{text}");
        Ok(grammar.text("definition")?.map(rule).unwrap_or_default())
    })
}

/// A conversation may add a tool again, as when two searches find it.
fn keep_last_definitions(tools: &mut Vec<Tool>) {
    let mut places = HashMap::new();
    for tool in std::mem::take(tools) {
        match *places.entry(tool.name.clone()).or_insert(tools.len()) {
            place if place < tools.len() => tools[place] = tool,
            _ => tools.push(tool),
        }
    }
}
