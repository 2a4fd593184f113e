//! Checks that the page on profiles has every key.
//!
//! The types behind a profile are private. But the error for an unknown key lists the known ones,
//! so the keys are found by trying an unknown one at each level.

use acp_llm::Profile;

use super::read;

/// The ways in which a key can hold further keys or named values. `@` stands for an entry.
const SHAPES: [&str; 4] = ["{ @ }", "[{ @ }]", "{ name = { @ } }", "['unknown']"];
/// The keys of a mark, which are explained once for all the keys that hold one.
const MARK: [&str; 5] = ["pointer", "equals", "prefix", "matches", "missing"];

#[test]
fn the_profiles_page_has_every_key() {
    let keys = keys_within("", "@");
    for sample in [("", "command"), ("imports", "from"), ("when", "plain"), ("counts", "turn")] {
        assert!(keys.contains(&(sample.0.into(), sample.1.into())), "{sample:?} was not found");
    }

    let page = read("profiles.md");
    let rows = page.lines().filter_map(|line| line.strip_prefix("| ")?.split_once(" | "));
    let rows: Vec<_> = rows.map(|(name, rest)| (code_words(name), code_words(rest))).collect();
    // What belongs to these has a row of its own. Any other key shares a row with its parent.
    let sections = ["", "setup", "when"];
    let is_documented = |(parent, key): &&(String, String)| {
        let (parent, key) = (parent.as_str(), key.as_str());
        let has_own_row = sections.contains(&parent) || parent == "means" || MARK.contains(&key);
        let heading = if has_own_row { key } else { parent };
        let mut rows = rows.iter().filter(|(name, _)| name.contains(&heading));
        sections.contains(&key) || rows.any(|row| row.0.contains(&key) || row.1.contains(&key))
    };
    let missing: Vec<_> = keys.iter().filter(|it| !is_documented(it)).collect();
    assert!(
        missing.is_empty(),
        "docs/reference/profiles.md lacks these (parent, key): {missing:?}"
    );
}

/// Each key or named value that can stand at the `@` of a profile, or below it, with its parent.
fn keys_within(parent: &str, profile: &str) -> Vec<(String, String)> {
    let Err(error) = Profile::from_toml(&profile.replace('@', "unknown = 1")) else {
        return Vec::new();
    };
    let message = error.to_string();
    let Some((cause, choices)) = message.split_once("\"unknown\": the choices are: ") else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for key in choices.split(", ") {
        found.push((parent.to_owned(), key.to_owned()));
        if cause.ends_with("unknown key ") {
            let nested = SHAPES.map(|shape| profile.replace('@', &format!("{key} = {shape}")));
            found.extend(nested.iter().flat_map(|profile| keys_within(key, profile)));
        }
    }
    found
}

/// The words in the code spans of some Markdown.
fn code_words(text: &str) -> Vec<&str> {
    let spans = text.split('`').skip(1).step_by(2);
    spans.flat_map(|span| span.split(|it: char| !it.is_alphanumeric() && it != '-')).collect()
}
