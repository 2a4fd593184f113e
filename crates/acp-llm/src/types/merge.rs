//! Deep merging of JSON: objects join key by key, and anything else is replaced.

use serde_json::{Map, Value};

pub(crate) fn value(base: &mut Value, over: Value) {
    match base {
        Value::Object(base) if over.is_object() => fields(base, over),
        _ => *base = over,
    }
}

pub(crate) fn fields(base: &mut Map<String, Value>, over: Value) {
    let Value::Object(over) = over else { return };
    for (key, new) in over {
        // The key moves to the end: where an agent reads rules in order, the last one wins.
        let mut merged = base.shift_remove(&key).unwrap_or_default();
        value(&mut merged, new);
        base.insert(key, merged);
    }
}

/// Like [`value`], but lists are joined.
pub(crate) fn appending(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Array(base), Value::Array(over)) => base.extend(over),
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter()
                .for_each(|(key, new)| appending(base.entry(key).or_insert(Value::Null), new));
        }
        (base, over) => *base = over,
    }
}

/// A string as it is, and anything else as JSON.
pub(crate) fn plain_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
