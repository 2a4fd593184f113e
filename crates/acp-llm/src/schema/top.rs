//! Makes the top of a tool's schema one plain object, which is all that the vendors' APIs take.

use std::collections::{HashSet, VecDeque};

use serde_json::{Value, json};

use super::dialects::remove_repeats;
use super::keywords::{is_constraint, schemas_in};
use super::{DEFINITIONS, Fields};

pub(super) struct Top {
    pub fields: Fields,
    /// Whether it allows more than the schema that it was made from.
    pub is_looser: bool,
}

/// Joins the top of `schema` with what it refers to, its parts and its alternatives.
pub(super) fn flatten(schema: &Value) -> Top {
    let mut top = Top { fields: Fields::new(), is_looser: false };
    top.fields.extend([("type".into(), "object".into()), ("properties".into(), json!({}))]);
    let (mut variants, mut required) = (Fields::new(), Vec::new());
    let mut followed = HashSet::new();
    // Each part, and whether it always applies. Those that do come first.
    let mut parts = VecDeque::from([(schema, true)]);
    while let Some((part, always)) = parts.pop_front() {
        let mut include = |inner, always| match always {
            true => parts.push_front((inner, true)),
            false => parts.push_back((inner, false)),
        };
        for (keyword, value) in part.as_object().into_iter().flatten() {
            match (keyword.as_str(), value) {
                ("type" | "$defs", _) => {}
                ("$ref", _) => match definition(schema, value) {
                    Some((name, inner)) if followed.insert(name) => include(inner, always),
                    _ => top.is_looser = true,
                },
                ("allOf" | "anyOf" | "oneOf", Value::Array(inner)) => {
                    let always = always && (keyword == "allOf" || inner.len() == 1);
                    top.is_looser |= !always;
                    match always {
                        true => inner.iter().rev().for_each(|inner| include(inner, true)),
                        false => inner.iter().for_each(|inner| include(inner, false)),
                    }
                }
                ("properties", Value::Object(properties)) => {
                    for (name, property) in properties {
                        if let Value::Array(known) = variants.entry(name).or_insert(json!([])) {
                            known.push(property.clone());
                        }
                    }
                }
                ("required", Value::Array(names)) if always => required.extend_from_slice(names),
                ("not" | "enum" | "const" | "properties", _) => top.is_looser = true,
                _ if !always => {}
                _ => {
                    let kept = top.fields.entry(keyword).or_insert_with(|| value.clone());
                    top.is_looser |= kept != value && is_constraint(keyword);
                }
            }
        }
    }
    let properties = variants.into_iter().map(|(name, variants)| (name, top.any_of(variants)));
    let properties: Value = properties.collect();
    top.fields.insert("properties".into(), properties);
    remove_repeats(&mut required);
    if !required.is_empty() || schema.get("required").is_some_and(Value::is_array) {
        top.fields.insert("required".into(), required.into());
    }
    top.keep_definitions(schema, &followed);
    top
}

impl Top {
    fn any_of(&mut self, variants: Value) -> Value {
        let Value::Array(mut variants) = variants else { return variants };
        remove_repeats(&mut variants);
        if variants.len() == 1 {
            return variants.remove(0);
        }
        self.is_looser = true;
        json!({"anyOf": variants})
    }

    /// All but those that have been joined with the top, and that nothing else needs.
    fn keep_definitions(&mut self, schema: &Value, joined: &HashSet<&str>) {
        let Some(all) = schema["$defs"].as_object() else { return };
        let mut kept: HashSet<&str> =
            all.keys().map(String::as_str).filter(|name| !joined.contains(name)).collect();
        let mut unread: Vec<&Value> = kept.iter().map(|name| &all[*name]).collect();
        unread.extend(self.fields.iter().flat_map(|(keyword, value)| schemas_in(keyword, value)));
        while let Some(next) = unread.pop() {
            let referred = definition(schema, &next["$ref"]).filter(|(name, _)| kept.insert(name));
            unread.extend(referred.map(|(_, inner)| inner));
            let fields = next.as_object().into_iter().flatten();
            unread.extend(fields.flat_map(|(keyword, value)| schemas_in(keyword, value)));
        }
        if !kept.is_empty() {
            let kept = all.iter().filter(|(name, _)| kept.contains(name.as_str()));
            let kept = kept.map(|(name, inner)| (name, inner.clone())).collect();
            self.fields.insert("$defs".into(), kept);
        }
    }
}

/// The definition in `document` that `reference` leads to, with its name.
pub(super) fn definition<'a>(
    document: &'a Value,
    reference: &Value,
) -> Option<(&'a str, &'a Value)> {
    let name = reference.as_str()?.strip_prefix(DEFINITIONS)?;
    let (name, schema) = document["$defs"].as_object()?.get_key_value(name)?;
    Some((name, schema))
}
