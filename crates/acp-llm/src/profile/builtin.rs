//! The profiles that are compiled in. Each is parsed only when it is asked for.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::Profile;

/// In the order in which one is chosen when the user names none.
const VERIFIED: [(&str, &str); 7] = [
    ("claude", include_str!("../../profiles/claude.toml")),
    ("codex", include_str!("../../profiles/codex.toml")),
    ("gemini", include_str!("../../profiles/gemini.toml")),
    ("opencode", include_str!("../../profiles/opencode.toml")),
    ("qwen", include_str!("../../profiles/qwen.toml")),
    ("copilot", include_str!("../../profiles/copilot.toml")),
    ("pi", include_str!("../../profiles/pi.toml")),
];

const DEMO: (&str, &str) = ("demo", include_str!("../../profiles/demo.toml"));

static UNVERIFIED: LazyLock<BTreeMap<String, Map<String, Value>>> =
    LazyLock::new(|| parse(include_str!("../../profiles/unverified.toml")));

fn parse<T: serde::de::DeserializeOwned>(text: &str) -> T {
    toml::from_str(text).expect("the tests parse every built-in profile")
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    let verified = VERIFIED.into_iter().map(|(name, _)| name);
    verified.chain(UNVERIFIED.keys().map(String::as_str)).chain([DEMO.0])
}

pub(crate) fn get(name: &str) -> Option<Profile> {
    read(name, |text| text)
}

/// Only the keys before the first table, which name the agent and its program.
pub(crate) fn heading(name: &str) -> Option<Profile> {
    read(name, |text| text.split_once("\n[").map_or(text, |(heading, _)| heading))
}

fn read(name: &str, part: fn(&str) -> &str) -> Option<Profile> {
    let own_file = VERIFIED.into_iter().chain([DEMO]).find(|(known, _)| *known == name);
    let fields = own_file.map(|(_, text)| parse(part(text)));
    fields.or_else(|| UNVERIFIED.get(name).cloned()).map(Profile::unchecked)
}
