//! Tells the secrets among variables, settings and arguments, by their names and their forms.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

/// The login of an address, or a `name=value` in a query, a flag or a connection string.
static EMBEDDED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"://(?:[^/\s:@]*:)?(?<login>[^/\s]+)@|(?<name>[\w-]+)=(?<value>[^\s&;]+)")
        .expect("the pattern is valid")
});

/// A value that is secret as a whole. Its last word may show alone, as after `Bearer`.
pub(super) fn whole(value: &str) -> Vec<String> {
    let last_words = value.lines().filter_map(|line| line.split_whitespace().last());
    last_words.chain([value.trim()]).map(Into::into).chain(in_text(value)).collect()
}

pub(super) fn in_variable(name: &str, value: &str) -> Vec<String> {
    let mut found = if names_a_secret(name) { whole(value) } else { in_text(value) };
    if value.trim_start().starts_with('{') {
        found.extend(in_json("", &serde_json::from_str(value).unwrap_or_default()));
    }
    found
}

/// `name` is the key that `value` stands under.
pub(super) fn in_json(name: &str, value: &Value) -> Vec<String> {
    match value {
        // Settings often give the name of the variable that holds the key.
        Value::String(text) if is_a_variables_name(text) => Vec::new(),
        Value::String(text) => in_variable(name, text),
        Value::Array(items) => items.iter().flat_map(|item| in_json(name, item)).collect(),
        Value::Object(fields) => {
            let inner = |key| if names_a_secret(name) { name } else { key };
            fields.iter().flat_map(|(key, value)| in_json(inner(key.as_str()), value)).collect()
        }
        _ => Vec::new(),
    }
}

pub(super) fn in_arguments(words: &[String]) -> Vec<String> {
    let after_a_flag = words.windows(2).filter(|pair| {
        let is_flag = pair[0].starts_with('-') && !pair[0].contains('=');
        is_flag && names_a_secret(&pair[0]) && !pair[1].starts_with('-')
    });
    let embedded = words.iter().flat_map(|word| in_variable("", word));
    after_a_flag.flat_map(|pair| whole(&pair[1])).chain(embedded).collect()
}

pub(super) fn in_text(text: &str) -> Vec<String> {
    let secrets = EMBEDDED.captures_iter(text).filter_map(|found| {
        let value = || found.name("value").filter(|_| names_a_secret(&found["name"]));
        Some(found.name("login").or_else(value)?.as_str())
    });
    let decoded = |it| percent_encoding::percent_decode_str(it).decode_utf8_lossy().into();
    secrets.flat_map(|secret| [secret.into(), decoded(secret)]).collect()
}

fn names_a_secret(name: &str) -> bool {
    const PARTS: [&str; 10] = [
        "KEY",
        "TOKEN",
        "SECRET",
        "PASSWORD",
        "PASSWD",
        "PASSPHRASE",
        "CREDENTIAL",
        "AUTHORIZATION",
        "COOKIE",
        "HEADER",
    ];
    let name = name.to_uppercase().replace('-', "_");
    PARTS.iter().any(|part| name.contains(part))
        || ["_AUTH", "_PASS", "_PAT", "_PWD"].iter().any(|end| name.ends_with(end))
}

fn is_a_variables_name(text: &str) -> bool {
    names_a_secret(text) && text.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
}
