//! The profiles that are compiled in. Each is parsed only when it is asked for.

use super::Profile;

struct Builtin {
    name: &'static str,
    heading: &'static str,
    whole: &'static str,
}

const ALL: &[Builtin] = include!(concat!(env!("OUT_DIR"), "/profiles.rs"));

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    ALL.iter().map(|builtin| builtin.name)
}

pub(crate) fn get(name: &str) -> Option<Profile> {
    read(name, |builtin| builtin.whole)
}

/// Only the keys that name the agent and find its program.
pub(crate) fn heading(name: &str) -> Option<Profile> {
    read(name, |builtin| builtin.heading)
}

fn read(name: &str, part: fn(&Builtin) -> &str) -> Option<Profile> {
    let json = part(ALL.iter().find(|builtin| builtin.name == name)?);
    serde_json::from_str(json).ok().map(Profile::unchecked)
}
