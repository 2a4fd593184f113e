//! The tables of configuration keys, from the types' doc comments and defaults.

use std::time::Duration;

use acp_llm::{Deadlines, GatewayConfig, PoolLimits, Preset};
use schemars::{JsonSchema, schema_for};
use serde::Deserialize;
use serde_json::Value;

use super::{check_blocks, read, row, table_header};

#[test]
fn the_configuration_page_is_current() {
    let tables = [
        ("settings", table::<Preset>()),
        ("pool", table::<PoolLimits>()),
        ("gateway", table::<GatewayConfig>()),
    ];
    check_blocks("configuration.md", &tables);
}

#[test]
fn the_limits_page_has_the_real_deadlines() {
    let page = read("limits.md");
    let Deadlines { start, open, silence, turn, cancel, .. } = Deadlines::default();
    let deadlines = [
        ("start", start),
        ("open", open),
        ("silence", silence),
        ("turn", turn),
        ("cancel", cancel),
    ];
    for (name, default) in deadlines {
        let cells = format!("| `{name}` | {} |", time(default));
        assert!(page.contains(&cells), "docs/reference/limits.md lacks the row {cells}");
    }
}

/// A row for each key. The column of defaults is left out if the type has none.
fn table<T: JsonSchema>() -> String {
    let schema = schema_for!(T).to_value();
    let keys = schema["properties"].as_object().unwrap();
    let has_defaults = keys.iter().any(|(key, it)| !default(key, &it["default"]).is_empty());
    let columns = if has_defaults { 4 } else { 3 };
    let mut table = table_header(&["Key", "Type", "Meaning", "Default"][..columns]);
    for (key, schema) in keys {
        let meaning = schema["description"].as_str().expect("each key has a doc comment");
        let (name, default) = (format!("`{key}`"), default(key, &schema["default"]));
        table += &row(&[&name, toml_type(schema), meaning, &default][..columns]);
    }
    table
}

fn toml_type(schema: &Value) -> &str {
    if Duration::deserialize(&schema["default"]).is_ok() {
        return "time";
    }
    // An optional key has the types `[TYPE, "null"]`.
    match schema["type"].as_str().or(schema["type"][0].as_str()).unwrap() {
        "array" => "list",
        "object" => "table",
        other => other,
    }
}

/// The default as the file would give it, or nothing if the key is unset or empty by default.
fn default(key: &str, value: &Value) -> String {
    if let Ok(length) = Duration::deserialize(value) {
        return format!("`\"{}\"`", time(length));
    }
    match value {
        Value::Null => String::new(),
        Value::Array(items) if items.is_empty() => String::new(),
        Value::Object(entries) if entries.is_empty() => String::new(),
        Value::Number(bytes) if key.ends_with("-bytes") => {
            format!("`{bytes}` ({} MiB)", bytes.as_f64().unwrap() / f64::from(1 << 20))
        }
        _ => format!("`{value}`"),
    }
}

/// A length of time in the largest unit that divides it.
fn time(length: Duration) -> String {
    let units = [(3_600_000, "h"), (60_000, "m"), (1000, "s"), (1, "ms")];
    let millis = length.as_millis();
    let (size, unit) = units.into_iter().find(|(size, _)| millis.is_multiple_of(*size)).unwrap();
    format!("{}{unit}", millis / size)
}
