//! Turns `profiles/` into a table of JSON, which is several times as quick to read as TOML.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use serde_json::{Map, Value};

/// In the order in which one is chosen when the user names none.
const VERIFIED: [&str; 7] = ["claude", "codex", "gemini", "opencode", "qwen", "copilot", "pi"];
/// The keys that name an agent and find its program.
const HEADING: [&str; 4] = ["title", "verified", "command", "install"];

fn read(name: &str) -> Result<Map<String, Value>, Box<dyn Error>> {
    let path = format!("profiles/{name}.toml");
    Ok(toml::from_str(&fs::read_to_string(&path)?).map_err(|cause| format!("{path}: {cause}"))?)
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=profiles");
    let mut profiles = Map::new();
    for name in VERIFIED {
        profiles.insert(name.into(), read(name)?.into());
    }
    profiles.extend(read("unverified")?);
    profiles.insert("demo".into(), read("demo")?.into());

    let mut rows = String::new();
    for (name, profile) in &profiles {
        let heading = HEADING.iter().filter_map(|key| Some((*key, profile.get(key)?.clone())));
        let (heading, whole) = (Value::from_iter(heading).to_string(), profile.to_string());
        rows += &format!("Builtin {{ name: {name:?}, heading: {heading:?}, whole: {whole:?} }},\n");
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("profiles.rs"), format!("&[{rows}]"))?)
}
