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
const VERIFIED: [(&str, &str); 14] = [
    profile_file!("claude"),
    profile_file!("codex"),
    profile_file!("gemini"),
    profile_file!("opencode"),
    profile_file!("qwen"),
    profile_file!("copilot"),
    profile_file!("pi"),
    profile_file!("kilo"),
    profile_file!("goose"),
    profile_file!("kimi"),
    profile_file!("cline"),
    profile_file!("vibe"),
    profile_file!("hermes"),
    profile_file!("kilocode"),
];
/// These are no agents, but parts that profiles have in common.
const BASES: [(&str, &str); 2] = [profile_file!("python-patch"), profile_file!("stream-watch")];
const DEMO: (&str, &str) = profile_file!("demo");
/// It is only recognised behind a command, and has no name to be chosen by.
const SCRIPTED: (&str, &str) = profile_file!("scripted");
const UNVERIFIED_FILE: (&str, &str) = profile_file!("unverified");
/// One file, with a table for each agent.
static UNVERIFIED: LazyLock<Map<String, Value>> = LazyLock::new(|| parse(UNVERIFIED_FILE));

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    let verified = VERIFIED.into_iter().map(|(name, _)| name);
    verified.chain(UNVERIFIED.keys().map(String::as_str)).chain([DEMO.0])
}

pub(crate) fn get(name: &str) -> Option<Profile> {
    let own_file = VERIFIED.into_iter().chain([DEMO]).find(|(known, _)| *known == name);
    let fields = own_file.map(parse).or_else(|| UNVERIFIED.get(name)?.as_object().cloned());
    fields.map(Profile::unchecked)
}

/// What a profile can extend.
pub(super) fn base(name: &str) -> Option<Profile> {
    let part = BASES.into_iter().find(|(known, _)| *known == name);
    part.map(|file| Profile::unchecked(parse(file))).or_else(|| get(name))
}

/// The profiles whose file has one of `words`, each with its name. The others are not parsed.
pub(crate) fn mentioning(
    words: &[String],
) -> impl Iterator<Item = (Option<&'static str>, Profile)> {
    let mentions = |(_, text): &(&str, &str)| words.iter().any(|word| text.contains(word));
    let own_files = VERIFIED.into_iter().chain([DEMO]).filter(mentions).map(|(name, _)| name);
    let unverified = [UNVERIFIED_FILE].into_iter().filter(mentions).flat_map(|_| UNVERIFIED.keys());
    let named = own_files.chain(unverified.map(String::as_str));
    let scripted = [SCRIPTED].into_iter().filter(mentions);
    let scripted = scripted.map(|file| (None, Profile::unchecked(parse(file))));
    scripted.chain(named.filter_map(|name| Some((Some(name), get(name)?))))
}

fn parse((_, text): (&str, &str)) -> Map<String, Value> {
    toml::from_str(text).expect("the tests read every built-in profile")
}

/// The names in a project that hold the settings of any of these agents.
pub(crate) fn project_settings() -> Vec<String> {
    let lists = names().filter_map(get).filter_map(|mut profile| {
        serde_json::from_value::<Vec<String>>(
            profile.0.get_mut("policy")?["project-settings"].take(),
        )
        .ok()
    });
    lists.flatten().collect()
}
