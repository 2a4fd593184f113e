//! Points a command at the gateway, as its recipes say.

use std::ffi::OsString;
use std::path::Path;

use acp_llm::internal::Command;
use serde_json::Value;

use super::recipes::{Recipe, Recipes};
use crate::failure::Failure;

/// The values of a recipe's placeholders.
pub(super) struct Target<'a> {
    pub url: &'a str,
    pub key: &'a str,
    pub model: &'a str,
    pub files: &'a Path,
}

impl Target<'_> {
    /// Gives `command` its variables, and the arguments that follow the first of `words`.
    pub(super) fn point(
        &self,
        command: &mut Command,
        words: &[OsString],
        recipes: &Recipes,
    ) -> Result<(), Failure> {
        let own = recipes.for_program(words);
        for recipe in recipes.for_all().chain(own.map(|(_, recipe)| recipe)) {
            self.set_up(command, recipe)?;
        }
        command.exempt_loopback_from_proxy();
        let Some((position, recipe)) = own else {
            command.args(&words[1..]);
            return Ok(());
        };
        let (named, rest) = words.split_at(position + 1);
        let (flags, operands) =
            rest.split_at(rest.iter().position(|word| word == "--").unwrap_or(rest.len()));
        let filled = |args: &[String]| args.iter().map(|arg| self.fill(arg)).collect::<Vec<_>>();
        command.args(&named[1..]).args(filled(&recipe.first_args)).args(flags);
        command.args(filled(&recipe.last_args)).args(operands);
        Ok(())
    }

    fn set_up(&self, command: &mut Command, recipe: &Recipe) -> Result<(), Failure> {
        for (name, content) in &recipe.files {
            let text = match self.fill_json(content) {
                Value::String(text) => text,
                json => json.to_string(),
            };
            std::fs::write(self.files.join(name), text)?;
        }
        for name in &recipe.unset {
            command.env_remove(name);
        }
        for (name, value) in &recipe.env {
            match self.fill_json(value) {
                Value::String(text) => command.env(name, text),
                json @ Value::Object(_) => command.env_json(name, json)?,
                json => command.env(name, json.to_string()),
            };
        }
        Ok(())
    }

    fn fill(&self, text: &str) -> String {
        text.replace("{url}", self.url)
            .replace("{key}", self.key)
            .replace("{model}", self.model)
            .replace("{files}", &self.files.to_string_lossy())
    }

    fn fill_json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.fill(text).into(),
            Value::Array(items) => items.iter().map(|item| self.fill_json(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(name, it)| (self.fill(name), self.fill_json(it))).collect()
            }
            other => other.clone(),
        }
    }
}
