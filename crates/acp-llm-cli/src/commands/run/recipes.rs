//! Reads the recipes, and finds those that apply to a command line.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use acp_llm::Result;
use acp_llm::internal::{parse_toml, places, read_text};
use serde::Deserialize;
use serde_json::Value;

use crate::settings::invalid;

const FILE_NAME: &str = "programs.toml";

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Recipes {
    launchers: Vec<Vec<String>>,
    programs: BTreeMap<String, Recipe>,
}

/// `programs.toml` explains the keys.
#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Recipe {
    also_named: Vec<String>,
    always: bool,
    pub env: BTreeMap<String, Value>,
    pub unset: Vec<String>,
    pub files: BTreeMap<String, Value>,
    pub first_args: Vec<String>,
    pub last_args: Vec<String>,
}

impl Recipes {
    /// Ours, and over them those of the user's file, which lies beside the configuration.
    pub(super) fn load(config_file: Option<&Path>) -> Result<Self> {
        let mut recipes = Self::parse(include_str!("programs.toml"), FILE_NAME)?;
        let config_file = config_file.map(PathBuf::from).or_else(|| places::config_file().ok());
        let file = config_file.map(|it| it.with_file_name(FILE_NAME));
        if let Some(file) = file.filter(|it| it.exists()) {
            let users = Self::parse(&read_text(&file)?, &file.display().to_string())?;
            recipes.launchers.extend(users.launchers);
            recipes.programs.extend(users.programs);
        }
        Ok(recipes)
    }

    fn parse(text: &str, source: &str) -> Result<Self> {
        let recipes: Self = parse_toml(text, source)?;
        for (name, recipe) in &recipes.programs {
            recipe
                .check()
                .map_err(|fault| invalid(format!("{source}: programs.{name} {fault}")))?;
        }
        Ok(recipes)
    }

    /// Those whose variables every program gets.
    pub(super) fn for_all(&self) -> impl Iterator<Item = &Recipe> {
        self.programs.values().filter(|recipe| recipe.always)
    }

    /// The program's own recipe, with the position of the word that names the program.
    pub(super) fn for_program(&self, words: &[OsString]) -> Option<(usize, &Recipe)> {
        let begins_with = |launcher: &&Vec<String>| {
            let first = words.iter().take(launcher.len()).map(|word| plain_name(word));
            first.eq(launcher.iter().cloned())
        };
        let after_launcher = self.launchers.iter().find(begins_with).map_or(0, Vec::len);
        let is_flag = |word: &OsString| {
            let word = word.as_encoded_bytes();
            word.starts_with(b"-") || (after_launcher > 0 && word.contains(&b'='))
        };
        let (position, word) =
            words.iter().enumerate().skip(after_launcher).find(|(_, word)| !is_flag(word))?;
        let name = plain_name(word);
        let by_other_name = || self.programs.values().find(|it| it.also_named.contains(&name));
        Some((position, self.programs.get(&name).or_else(by_other_name)?))
    }
}

impl Recipe {
    fn check(&self) -> Result<(), &'static str> {
        if self.first_args.iter().chain(&self.last_args).any(|arg| arg.contains("{key}")) {
            return Err(
                "has {key} in an argument, where other users could read it; use env or files",
            );
        }
        if self.files.keys().any(|name| Path::new(name).file_name() != Some(name.as_ref())) {
            return Err("has a path among its files; give each a plain name");
        }
        if self.env.keys().chain(&self.unset).any(|it| it.is_empty() || it.contains(['=', '\0'])) {
            return Err("has a variable whose name is empty or holds \"=\"; give the name alone");
        }
        Ok(())
    }
}

/// `codex` for `/usr/bin/codex`, `codex.cmd` and `@openai/codex@latest`.
fn plain_name(word: &OsStr) -> String {
    let name = Path::new(word).file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.split(['@', '=']).next().unwrap_or_default();
    [".exe", ".cmd", ".bat"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name).into()
}
