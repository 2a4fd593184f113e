//! The ways in which older drafts, OpenAPI and the SDKs of other languages differ from draft
//! 2020-12, one level of a schema at a time.

use std::collections::HashSet;

use serde_json::{Number, Value, json};

use super::Fields;
use super::keywords::{holds_table, is_annotation, is_bound, is_count, is_well_formed};

/// Google's SDKs write their fields in snake case.
pub(super) fn standard_keyword(keyword: &str) -> &str {
    match keyword {
        "any_of" => "anyOf",
        "additional_properties" => "additionalProperties",
        "min_items" => "minItems",
        "max_items" => "maxItems",
        "min_length" => "minLength",
        "max_length" => "maxLength",
        "min_properties" => "minProperties",
        "max_properties" => "maxProperties",
        "x-nullable" => "nullable",
        other => other,
    }
}

/// `fields` are those of `given`, in which the inner schemas have been read.
pub(super) fn standardize(mut fields: Fields, given: &Value) -> Fields {
    fields.retain(|keyword, value| {
        mend(keyword, value);
        !is_unset(keyword, value)
    });
    type_names(&mut fields);
    exclusive_bounds(&mut fields);
    tuple(&mut fields);
    dependencies(&mut fields);
    required(&mut fields, given);
    match fields.shift_remove("nullable") {
        Some(Value::Bool(true)) => or_null(fields),
        _ => fields,
    }
}

/// PHP and Lua cannot tell an empty table from an empty list, and Protobuf quotes large integers.
fn mend(keyword: &str, value: &mut Value) {
    let is_empty_list = value.as_array().is_some_and(Vec::is_empty);
    if is_empty_list && (holds_table(keyword) || keyword == "additionalProperties") {
        *value = json!({});
    } else if keyword == "required" && *value == json!({}) {
        *value = json!([]);
    } else if (is_count(keyword) || is_bound(keyword))
        && let Some(Ok(number)) = value.as_str().map(str::parse::<Number>)
    {
        *value = number.into();
    }
}

/// Go, Java and Python write out the fields of a struct that were never set.
fn is_unset(keyword: &str, value: &Value) -> bool {
    match value {
        Value::Null => !matches!(keyword, "const" | "default"),
        Value::Array(items) => {
            items.is_empty() && !is_well_formed(keyword, value) && keyword != "items"
        }
        Value::String(text) => text.is_empty() && matches!(keyword, "format" | "$ref"),
        _ => false,
    }
}

fn type_names(fields: &mut Fields) {
    let Some(given) = fields.get_mut("type") else { return };
    let names = match given {
        Value::Array(names) => names.as_mut_slice(),
        name => std::slice::from_mut(name),
    };
    let mut allows_any = false;
    for name in names {
        let lower = name.as_str().map(str::to_lowercase);
        *name = match lower.as_deref() {
            Some("" | "any" | "type_unspecified") => {
                allows_any = true;
                continue;
            }
            Some("object" | "dict") => "object",
            Some("array" | "list" | "tuple") => "array",
            Some("string" | "str") => "string",
            Some("integer" | "int") => "integer",
            Some("number" | "float" | "double") => "number",
            Some("boolean" | "bool") => "boolean",
            Some("null" | "none") => "null",
            _ if name.is_null() => "null",
            _ => continue,
        }
        .into();
    }
    if allows_any {
        fields.shift_remove("type");
    } else if let Some(Value::Array(names)) = fields.get_mut("type") {
        remove_repeats(names);
    }
}

/// In draft 4 they are flags on the inclusive bounds.
fn exclusive_bounds(fields: &mut Fields) {
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        let Some(applies) = fields.get(exclusive).and_then(Value::as_bool) else { continue };
        fields.shift_remove(exclusive);
        if applies && let Some(bound) = fields.shift_remove(bound) {
            fields.insert(exclusive.into(), bound);
        }
    }
}

fn tuple(fields: &mut Fields) {
    let rest = fields.shift_remove("additionalItems");
    if fields.get("items").is_some_and(Value::is_array) {
        let first = fields.shift_remove("items").filter(|first| *first != json!([]));
        fields.extend(first.map(|first| ("prefixItems".into(), first)));
        fields.extend(rest.map(|rest| ("items".into(), rest)));
    }
}

fn dependencies(fields: &mut Fields) {
    let Some(Value::Object(table)) = fields.shift_remove("dependencies") else { return };
    for (name, dependency) in table {
        let keyword = if dependency.is_array() { "dependentRequired" } else { "dependentSchemas" };
        if let Value::Object(table) = fields.entry(keyword).or_insert(json!({})) {
            table.insert(name, dependency);
        }
    }
}

/// Draft 3, and many a schema written by hand, marks the property itself.
fn required(fields: &mut Fields, given: &Value) {
    if fields.get("required").is_some_and(Value::is_boolean) {
        fields.shift_remove("required");
    }
    let properties = given["properties"].as_object().into_iter().flatten();
    for (name, _) in properties.filter(|(_, property)| property["required"] == true) {
        if let Value::Array(names) = fields.entry("required").or_insert(json!([])) {
            names.push(name.as_str().into());
        }
    }
    if let Some(Value::Array(names)) = fields.get_mut("required") {
        remove_repeats(names);
    }
}

/// OpenAPI's `nullable`. Generators mean it to hold beside an enum or a reference too.
fn or_null(mut fields: Fields) -> Fields {
    let could_refuse_null = ["$ref", "allOf", "anyOf", "oneOf", "const", "not", "if"];
    if could_refuse_null.iter().any(|keyword| fields.contains_key(*keyword)) {
        let (mut outer, inner): (Fields, Fields) = fields
            .into_iter()
            .partition(|(keyword, _)| keyword != "$ref" && is_annotation(keyword));
        outer.insert("anyOf".into(), vec![inner.into(), json!({"type": "null"})].into());
        return outer;
    }
    if let Some(name) = fields.get_mut("type").filter(|it| it.is_string() && *it != "null") {
        *name = json!([name]);
    }
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null)] {
        if let Some(Value::Array(allowed)) = fields.get_mut(keyword)
            && !allowed.contains(&null)
        {
            allowed.push(null);
        }
    }
    fields
}

pub(super) fn remove_repeats(values: &mut Vec<Value>) {
    let mut seen = HashSet::new();
    values.retain(|value| seen.insert(value.to_string()));
}
