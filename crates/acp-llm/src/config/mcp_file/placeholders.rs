//! Fills in `${NAME}` and its relatives. What is filled in is never searched for more.

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde_json::Value;

use super::{McpReader, layout};
use crate::config::{Secrets, anchored};
use crate::types::{McpEntry, Result, text_at};
use crate::util::text_file;

/// Anything else after a dollar sign, such as `${1}` or `${NAME%.*}`, is left for a shell.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let variable = r"\$\{(?:env:)?(?<name>[A-Za-z_]\w*|/)(?::-(?<default>[^}]*))?\}";
    let sourced = r"(?<dollar>\$)?\{(?<source>[A-Za-z]+):(?<key>[^}]+)\}";
    let bare = r"\$(?<bare>[A-Za-z]\w*)";
    Regex::new(&[variable, sourced, bare].join("|")).expect("the pattern is valid")
});

pub(super) struct Placeholders<'a> {
    variables: &'a BTreeMap<String, String>,
    /// What relative paths start from.
    pub project: PathBuf,
    /// The file's own.
    folder: PathBuf,
    inputs: &'a [Value],
    /// The file is of the one kind whose client reads `$NAME` as a variable wherever it stands.
    has_bare_variables: bool,
}

impl<'a> Placeholders<'a> {
    pub(super) fn without_file(reader: &'a McpReader<'_>) -> Self {
        let project = dunce::canonicalize(reader.workspace.unwrap_or(".".as_ref()));
        let (project, variables) = (project.unwrap_or_default(), &reader.variables);
        Self { variables, folder: project.clone(), project, inputs: &[], has_bare_variables: false }
    }

    pub(super) fn of_file(reader: &'a McpReader<'_>, path: &Path, json: &'a Value) -> Self {
        let usual = Self::without_file(reader);
        let path = std::path::absolute(path).unwrap_or_default();
        Self {
            project: project_of(&path).unwrap_or(usual.project),
            folder: path.with_file_name(""),
            inputs: layout::inputs(json),
            has_bare_variables: path.ends_with("settings.json") && json["mcpServers"].is_object(),
            ..usual
        }
    }

    pub(super) fn fill_entry(&self, entry: &mut McpEntry) -> Result<(), String> {
        let McpEntry { command, args, env, cwd, env_file, url, headers, .. } = entry;
        for argument in args {
            *argument = self.fill(argument, Some(env))?;
        }
        let single = [command, cwd, env_file, url].into_iter().flatten();
        for text in single.chain(env.values_mut()).chain(headers.values_mut()) {
            *text = self.fill(text, None)?;
        }
        Ok(())
    }

    /// An argument comes with its server's variables, as the server or a shell may expand it.
    fn fill(
        &self,
        text: &str,
        its_own: Option<&BTreeMap<String, String>>,
    ) -> Result<String, String> {
        let (mut filled, mut done) = (String::new(), 0);
        for found in PLACEHOLDER.captures_iter(text) {
            let Some(whole) = found.get(0) else { continue };
            let before = &text[..whole.start()];
            let value = match (group(&found, "name"), group(&found, "bare")) {
                (Some(name), _) => match self.named(name, group(&found, "default")) {
                    Err(_) if its_own.is_some_and(|it| it.contains_key(name)) => None,
                    value => Some(value?),
                },
                (_, Some(name)) => {
                    let is_meant = its_own.is_none() && !before.ends_with(char::is_alphanumeric);
                    (self.has_bare_variables || is_meant).then(|| self.variable(name)).flatten()
                }
                _ => self.sourced(&found)?,
            };
            filled.extend([&before[done..], value.as_deref().unwrap_or(whole.as_str())]);
            done = whole.end();
        }
        Ok(filled + &text[done..])
    }

    fn named(&self, name: &str, default: Option<&str>) -> Result<String, String> {
        let path = match name {
            "workspaceFolder" | "workspaceRoot" | "cwd" => Some(self.project.clone()),
            "workspaceFolderBasename" => self.project.file_name().map(Into::into),
            "userHome" => std::env::home_dir(),
            "pathSeparator" | "/" => Some(MAIN_SEPARATOR_STR.into()),
            _ => None,
        };
        let value = path.map(|it| it.to_string_lossy().into()).or_else(|| self.variable(name));
        let value = value.filter(|value| !value.is_empty() || default.is_none());
        value.or(default.map(Into::into)).ok_or_else(|| {
            format!("the variable {name} is not set; set it, or write ${{{name}:-DEFAULT}}")
        })
    }

    fn sourced(&self, found: &Captures<'_>) -> Result<Option<String>, String> {
        let key = &found["key"];
        match (&found["source"], group(found, "dollar")) {
            ("env", _) => self.named(key, None).map(Some),
            ("file", _) => {
                let text = text_file::read(&anchored(key.as_ref(), &self.folder));
                let text = text.map_err(|cause| cause.to_string())?.trim().to_owned();
                Secrets::remember([text.clone()]);
                Ok(Some(text))
            }
            (_, None) => Ok(None),
            (source, Some(_)) => {
                let input = self.inputs.iter().find(|it| source == "input" && it["id"] == key);
                input.and_then(|it| text_at(it, "default")).map(Some).ok_or_else(|| {
                    format!("only an editor can fill in {}; write ${{env:NAME}} instead", &found[0])
                })
            }
        }
    }

    fn variable(&self, name: &str) -> Option<String> {
        let value = self.variables.get(name).cloned().or_else(|| std::env::var(name).ok())?;
        // Errors would be hard to read with a path such as the user's home hidden.
        if !(Path::new(&value).is_absolute() && Path::new(&value).exists()) {
            Secrets::remember([value.clone()]);
        }
        Some(value)
    }
}

fn group<'t>(found: &Captures<'t>, name: &str) -> Option<&'t str> {
    found.name(name).map(|it| it.as_str())
}

/// A project keeps such a file in a folder like `.vscode`, or beside its own files as `.mcp.json`.
/// One that lies so in the user's home serves every project.
fn project_of(file: &Path) -> Option<PathBuf> {
    let is_hidden = |path: &&Path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let project = file.ancestors().take(2).find(is_hidden)?.parent()?;
    let project = dunce::canonicalize(project).ok()?;
    let shared = [std::env::home_dir(), Some(std::env::temp_dir())];
    let mut shared = shared.into_iter().flatten().flat_map(dunce::canonicalize);
    shared.all(|it| it != project).then_some(project)
}
