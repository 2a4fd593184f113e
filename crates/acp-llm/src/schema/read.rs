//! Puts a schema of any dialect into one form.

use serde_json::{Value, json};

use super::Fields;
use super::dialects::{standard_keyword, standardize};
use super::keywords::{holds_definitions, map_schemas};
use super::references::{REFERRING, References};

/// The same schema in draft 2020-12, in which all that is referred to lies under the top's `$defs`.
/// What has no known meaning stays as it is.
pub(super) fn read(document: &Value) -> Value {
    let references = References::of(document);
    let mut read = in_place(document, &references);
    let definitions = references.definitions.iter();
    let definitions: Fields =
        definitions.map(|(name, it)| (name.clone(), rewrite(it, &references))).collect();
    if !definitions.is_empty() {
        read["$defs"] = definitions.into();
    }
    read
}

/// A definition is written once, wherever it stood.
fn in_place(schema: &Value, references: &References<'_>) -> Value {
    match references.leading_to(schema) {
        Some(reference) => json!({"$ref": reference}),
        None => rewrite(schema, references),
    }
}

fn rewrite(schema: &Value, references: &References<'_>) -> Value {
    let Some(given) = schema.as_object() else { return schema.clone() };
    let mut fields = Fields::new();
    for (keyword, value) in given {
        let keyword = standard_keyword(keyword);
        if REFERRING.contains(&keyword) && value.is_string() {
            let followed = references.held_by(schema);
            fields.insert("$ref".into(), followed.map_or_else(|| value.clone(), Into::into));
        } else if !serves_references(keyword, value) {
            let value = map_schemas(keyword, value, |inner| in_place(inner, references));
            fields.insert(keyword.into(), value);
        }
    }
    standardize(fields, schema).into()
}

fn serves_references(keyword: &str, value: &Value) -> bool {
    matches!(keyword, "$schema" | "$id" | "$anchor" | "$dynamicAnchor" | "$recursiveAnchor")
        || (keyword == "id" && value.is_string())
        || holds_definitions(keyword)
}
