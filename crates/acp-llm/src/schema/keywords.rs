//! What the keywords of JSON Schema hold.

use serde_json::Value;

pub(super) const TYPES: [&str; 7] =
    ["object", "array", "string", "integer", "number", "boolean", "null"];

/// Whether the keyword's value is a table of schemas, by name.
pub(super) fn holds_table(keyword: &str) -> bool {
    matches!(keyword, "properties" | "patternProperties" | "dependentSchemas" | "dependencies")
        || holds_definitions(keyword)
}

pub(super) fn holds_definitions(keyword: &str) -> bool {
    matches!(keyword, "$defs" | "definitions")
}

fn holds_list(keyword: &str) -> bool {
    matches!(keyword, "allOf" | "anyOf" | "oneOf" | "prefixItems")
}

fn holds_one(keyword: &str) -> bool {
    matches!(keyword, "not" | "if" | "then" | "else" | "contains" | "propertyNames")
        || matches!(keyword, "items" | "additionalItems" | "contentSchema")
        || is_switch(keyword)
}

/// Whether `true` and `false` are the keyword's usual values, which every reader knows.
pub(super) fn is_switch(keyword: &str) -> bool {
    matches!(keyword, "additionalProperties" | "unevaluatedProperties" | "unevaluatedItems")
}

pub(super) fn is_count(keyword: &str) -> bool {
    let counted = keyword.strip_prefix("min").or(keyword.strip_prefix("max"));
    matches!(counted, Some("Length" | "Items" | "Properties" | "Contains"))
}

pub(super) fn is_bound(keyword: &str) -> bool {
    matches!(keyword, "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum")
        || keyword == "multipleOf"
}

/// Whether the keyword says anything of which values are valid.
pub(super) fn is_constraint(keyword: &str) -> bool {
    matches!(keyword, "type" | "$ref" | "enum" | "const" | "required" | "pattern" | "format")
        || matches!(keyword, "uniqueItems" | "dependentRequired")
        || (holds_table(keyword) && !holds_definitions(keyword))
        || [holds_list, holds_one, is_count, is_bound].iter().any(|is| is(keyword))
}

pub(super) fn is_annotation(keyword: &str) -> bool {
    matches!(keyword, "title" | "description" | "default" | "examples" | "example")
        || matches!(keyword, "deprecated" | "readOnly" | "writeOnly")
        || ["$", "x-", "contentM", "contentE"].iter().any(|start| keyword.starts_with(start))
}

/// Whether the value is of the kind that draft 2020-12 demands. The schemas in it are not judged.
pub(super) fn is_well_formed(keyword: &str, value: &Value) -> bool {
    let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
    let is_list_of = |value: &Value, is: &dyn Fn(&Value) -> bool| {
        value.as_array().is_some_and(|items| items.iter().all(is))
    };
    let is_names = |value: &Value| is_list_of(value, &Value::is_string);
    let is_filled_list = value.as_array().is_some_and(|items| !items.is_empty());
    match keyword {
        "type" => is_type(value) || (is_filled_list && is_list_of(value, &is_type)),
        "required" => is_names(value),
        "dependentRequired" => value.as_object().is_some_and(|it| it.values().all(is_names)),
        "enum" => is_filled_list,
        "examples" => value.is_array(),
        "multipleOf" => value.as_f64().is_some_and(|step| step > 0.0),
        "title" | "description" | "pattern" | "format" | "$ref" | "$comment" => value.is_string(),
        "contentEncoding" | "contentMediaType" => value.is_string(),
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => value.is_boolean(),
        _ if is_count(keyword) => value.as_f64().is_some_and(|n| n >= 0.0 && n.fract() == 0.0),
        _ if is_bound(keyword) => value.is_number(),
        _ if holds_table(keyword) => value.is_object(),
        _ if holds_list(keyword) => is_filled_list,
        _ if holds_one(keyword) => value.is_object() || value.is_boolean(),
        _ => true,
    }
}

/// The schemas directly within a keyword's value.
pub(super) fn schemas_in<'a>(keyword: &str, value: &'a Value) -> Vec<&'a Value> {
    match value {
        Value::Object(table) if holds_table(keyword) => table.values().collect(),
        Value::Array(list) if holds_list(keyword) || keyword == "items" => list.iter().collect(),
        _ if holds_one(keyword) => vec![value],
        _ => Vec::new(),
    }
}

/// A keyword's value, with each of [`schemas_in`] it replaced.
pub(super) fn map_schemas(
    keyword: &str,
    value: &Value,
    mut map: impl FnMut(&Value) -> Value,
) -> Value {
    match value {
        Value::Object(table) if holds_table(keyword) => {
            table.iter().map(|(name, schema)| (name, map(schema))).collect()
        }
        Value::Array(list) if holds_list(keyword) || keyword == "items" => {
            list.iter().map(map).collect()
        }
        _ if holds_one(keyword) => map(value),
        _ => value.clone(),
    }
}
