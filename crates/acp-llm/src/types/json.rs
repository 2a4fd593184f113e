//! Merging JSON values, and reading them leniently.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::Result;

/// Objects join key by key, and anything else is replaced.
pub(crate) fn merge(base: &mut Value, over: Value) {
    match base {
        Value::Object(base) if over.is_object() => merge_fields(base, over),
        _ => *base = over,
    }
}

pub(crate) fn merge_fields(base: &mut Map<String, Value>, over: Value) {
    let Value::Object(over) = over else { return };
    for (key, new) in over {
        // The key moves to the end: where an agent reads rules in order, the last one wins.
        let mut merged = base.shift_remove(&key).unwrap_or_default();
        merge(&mut merged, new);
        base.insert(key, merged);
    }
}

/// Like [`merge`], but lists are joined.
pub(crate) fn merge_lists(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Array(base), Value::Array(over)) => base.extend(over),
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter()
                .for_each(|(key, new)| merge_lists(base.entry(key).or_insert(Value::Null), new));
        }
        (base, over) => *base = over,
    }
}

/// A string as it is, and anything else as JSON.
pub(crate) fn plain_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// The string at `key`, if there is one. Agents' JSON is read field by field, so that one odd
/// field costs only itself.
pub(crate) fn text_at(value: &Value, key: &str) -> Option<String> {
    value[key].as_str().map(str::to_owned)
}

/// The items at `key`; none if it is absent, `null` or no list.
pub(crate) fn list_at<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().map_or(&[], Vec::as_slice)
}

/// A table of strings, in which people also write numbers and booleans.
pub(crate) fn as_texts<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let table = BTreeMap::<String, Value>::deserialize(from)?;
    let given = table.into_iter().filter(|(_, value)| !value.is_null());
    Ok(given.map(|(key, value)| (key, plain_text(&value))).collect())
}
