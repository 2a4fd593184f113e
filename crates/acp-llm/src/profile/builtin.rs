//! The profiles that are compiled in. A verified one is parsed only when it is asked for.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::Profile;

macro_rules! profile_file {
    ($name:literal) => {
        ($name, include_str!(concat!("../../profiles/", $name, ".toml")))
    };
}

/// In the order in which one is chosen when the user names none.
const VERIFIED: [(&str, &str); 7] = [
    profile_file!("claude"),
    profile_file!("codex"),
    profile_file!("gemini"),
    profile_file!("opencode"),
    profile_file!("qwen"),
    profile_file!("copilot"),
    profile_file!("pi"),
];
const DEMO: (&str, &str) = profile_file!("demo");
/// One file, with a table for each agent.
static UNVERIFIED: LazyLock<Map<String, Value>> =
    LazyLock::new(|| parse(profile_file!("unverified")));

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    let verified = VERIFIED.into_iter().map(|(name, _)| name);
    verified.chain(UNVERIFIED.keys().map(String::as_str)).chain([DEMO.0])
}

pub(crate) fn get(name: &str) -> Option<Profile> {
    let own_file = VERIFIED.into_iter().chain([DEMO]).find(|(known, _)| *known == name);
    let fields = own_file.map(parse).or_else(|| UNVERIFIED.get(name)?.as_object().cloned());
    fields.map(Profile::unchecked)
}

fn parse((_, text): (&str, &str)) -> Map<String, Value> {
    toml::from_str(text).expect("the tests read every built-in profile")
}
