//! Rewrites a schema so that an agent takes it, and says in descriptions what the agent would lose.

use serde_json::{Value, json};

use super::Fields;
use super::dialects::remove_repeats;
use super::keywords::{is_switch, is_well_formed, map_schemas};
use super::top::definition;
use crate::profile::SchemaRules;
use crate::types::plain_text;

pub(super) struct Fitter<'a> {
    /// Holds the definitions.
    pub document: &'a Value,
    pub rules: &'a SchemaRules,
}

impl Fitter<'_> {
    /// A schema that every reader takes, with what this agent would lose repeated in words.
    pub(super) fn fit(&self, schema: &Value) -> Value {
        self.level(schema, true)
    }

    /// Within something that has been told whole, nothing needs to be told again.
    fn level(&self, schema: &Value, tells: bool) -> Value {
        let given = match schema {
            Value::Object(given) => given,
            Value::Bool(false) => return self.level(&json!({"not": {}}), tells),
            Value::Bool(true) | Value::Null => return json!({}),
            other => return json!({"description": plain_text(other)}),
        };
        let (mut fields, mut lost) = (Fields::new(), Fields::new());
        for (keyword, value) in given {
            let is_usable = is_well_formed(keyword, value)
                && !self.rules.rejects.contains(keyword)
                && (keyword != "$ref" || definition(self.document, value).is_some());
            let is_kept = is_usable && self.keeps(keyword, given);
            if tells && !is_kept {
                lost.insert(keyword.clone(), value.clone());
            }
            if is_usable && is_switch(keyword) && value.is_boolean() {
                fields.insert(keyword.clone(), value.clone());
            } else if is_usable {
                let inner = |inner: &Value| self.level(inner, tells && is_kept);
                fields.insert(keyword.clone(), map_schemas(keyword, value, inner));
            }
        }
        self.open_the_rest(&mut fields, given);
        spell_out_types(&mut fields);
        let listed = fields.get("enum").and_then(Value::as_array);
        if self.rules.enums_become_strings
            && listed.is_some_and(|it| !it.iter().all(Value::is_string))
        {
            lost.extend(fields.shift_remove_entry("enum").filter(|_| tells));
        }
        if !lost.is_empty() {
            describe(&mut fields, &format!("Its schema also has: {}", Value::from(lost)));
        }
        if let Some(properties) = schema["properties"].as_object()
            && tells
            && self.rules.sorts_properties
            && !properties.keys().is_sorted()
        {
            let names: Vec<_> = properties.keys().map(String::as_str).collect();
            describe(&mut fields, &format!("Give its properties in this order: {}", json!(names)));
        }
        fields.into()
    }

    fn keeps(&self, keyword: &str, beside: &Fields) -> bool {
        self.rules.keeps(keyword) && !self.would_apply_to_all(keyword, beside)
    }

    /// These keywords are about what another one leaves over.
    fn would_apply_to_all(&self, keyword: &str, beside: &Fields) -> bool {
        let first = match keyword {
            "items" => "prefixItems",
            "additionalProperties" => "patternProperties",
            _ => return false,
        };
        beside.contains_key(first) && !self.rules.keeps(first)
    }

    fn open_the_rest(&self, fields: &mut Fields, given: &Fields) {
        for rest in ["items", "additionalProperties"] {
            if self.would_apply_to_all(rest, given) {
                fields.shift_remove(rest);
            }
        }
    }
}

/// Agents guess that what has no type is a string, and OpenAI refuses a list without `items`.
fn spell_out_types(fields: &mut Fields) {
    let constant = fields.get("const").map(std::slice::from_ref);
    let values = constant.or(fields.get("enum").and_then(Value::as_array).map(Vec::as_slice));
    if let Some(values) = values.filter(|_| !fields.contains_key("type")) {
        let mut types: Vec<Value> = values.iter().map(|value| type_of(value).into()).collect();
        remove_repeats(&mut types);
        fields.insert("type".into(), if types.len() == 1 { types.remove(0) } else { types.into() });
    }
    let is_list = |names: &Value| {
        names == "array" || names.as_array().is_some_and(|names| names.contains(&"array".into()))
    };
    if fields.get("type").is_some_and(is_list) {
        fields.entry("items").or_insert(json!({}));
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// Adds a line to a schema's description.
pub(super) fn describe(fields: &mut Fields, line: &str) {
    let description = match fields.get("description").and_then(Value::as_str) {
        None | Some("") => line.into(),
        Some(own) => format!("{own}\n{line}"),
    };
    fields.insert("description".into(), description.into());
}
