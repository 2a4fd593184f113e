//! A profile that starts from a built-in one, as that of a fork starts from its original's.

use serde_json::{Map, Value};

use super::{Profile, builtin};

/// Takes in the profile that `fields` extend. An unknown name stays, and is reported on use.
pub(super) fn resolve(mut fields: Map<String, Value>) -> Profile {
    let Some(Profile(base)) = fields.get("extends").and_then(|it| builtin::base(it.as_str()?))
    else {
        return Profile(fields);
    };
    fields.shift_remove("extends");
    let renamed = fields.shift_remove("renamed").unwrap_or_default();
    let pairs = renamed.as_object().into_iter().flatten();
    let pairs: Vec<_> = pairs.filter_map(|(old, new)| Some((&**old, new.as_str()?))).collect();
    let respell = |text: String| pairs.iter().fold(text, |text, (old, new)| text.replace(old, new));
    Profile(respell_fields(base, &respell)).overridden_by(Profile(fields))
}

type Respell<'a> = &'a dyn Fn(String) -> String;

fn respell_fields(fields: Map<String, Value>, respell: Respell<'_>) -> Map<String, Value> {
    let respell_field = |(key, value): (String, Value)| match key.as_str() {
        // A fork runs its original's scripts, under their own names.
        "scripts" | "preload" => (key, value),
        _ => (respell(key), respell_value(value, respell)),
    };
    fields.into_iter().map(respell_field).collect()
}

fn respell_value(value: Value, respell: Respell<'_>) -> Value {
    match value {
        Value::String(text) => respell(text).into(),
        Value::Array(items) => items.into_iter().map(|it| respell_value(it, respell)).collect(),
        Value::Object(fields) => respell_fields(fields, respell).into(),
        other => other,
    }
}
