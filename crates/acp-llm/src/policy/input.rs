//! Finds the paths and the command in a tool's input, whatever its agent calls them. No I/O.

use serde_json::Value;

use crate::types::{Activity, ActivityContent, ActivityKind};

/// The endings of the keys that hold paths.
const PATH_KEYS: [&str; 12] = [
    "path",
    "paths",
    "file",
    "files",
    "filename",
    "dir",
    "directory",
    "folder",
    "uri",
    "target",
    "destination",
    "glob",
];
const DIRECTORY_KEYS: [&str; 5] = ["cwd", "workdir", "directory", "dir_path", "working_dir"];
const COMMAND_KEYS: [&str; 5] = ["command", "commands", "cmd", "script", "argv"];
/// Words in the keys whose text is only written, searched for or shown.
const TEXT_KEYS: [&str; 15] = [
    "content",
    "text",
    "string",
    "_str",
    "diff",
    "patch",
    "instruction",
    "description",
    "reason",
    "justification",
    "new_source",
    "quer",
    "regex",
    "search",
    "replace",
];
/// An editing tool that has several uses calls its use a command.
const EDITOR_VERBS: [&str; 5] = ["create", "write", "str_replace", "insert", "undo_edit"];
/// How a patch names its files.
const PATCH_HEADINGS: [&str; 4] =
    ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];

#[derive(Default)]
pub(super) struct Input<'a> {
    /// What is declared to be a path.
    pub paths: Vec<&'a str>,
    /// Any other text, which may be a path too.
    others: Vec<&'a str>,
    /// What is only written, searched for or shown.
    texts: Vec<&'a str>,
    pub command: Option<&'a Value>,
    pub directory: Option<&'a str>,
    /// It chooses a command's variables or its shell, or has a second command.
    pub has_extras: bool,
}

impl<'a> Input<'a> {
    pub(super) fn of(activity: &'a Activity) -> Self {
        let mut input = Self::default();
        input.paths.extend(activity.locations.iter().map(|it| it.path.as_str()));
        input.paths.extend(activity.content.iter().filter_map(|content| match content {
            ActivityContent::Diff { path, .. } => Some(path.as_str()),
            _ => None,
        }));
        match &activity.input {
            bare @ (Value::String(_) | Value::Array(_))
                if activity.kind == ActivityKind::Execute =>
            {
                input.command = Some(bare);
            }
            given => input.read("path", given),
        }
        let is_verb = |verb: &str| match activity.kind {
            ActivityKind::Read => verb == "view",
            ActivityKind::Edit => EDITOR_VERBS.contains(&verb),
            _ => false,
        };
        input.command.take_if(|command| !input.has_extras && command.as_str().is_some_and(is_verb));
        input
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all_texts().next().is_none() && self.texts.is_empty()
    }

    /// Some agents put a search's pattern on a program's command line as it is.
    pub(super) fn flag_like(&self) -> Option<&'a str> {
        let is_flag = |text: &&str| {
            text.starts_with('-')
                && text
                    .trim_start_matches('-')
                    .starts_with(|c: char| c.is_alphanumeric() || c == '.')
        };
        self.paths.iter().chain(&self.others).chain(&self.texts).copied().find(is_flag)
    }

    pub(super) fn all_texts(&self) -> impl Iterator<Item = &'a str> {
        let words = self.others.iter().flat_map(|text| text.split_whitespace());
        self.paths.iter().chain(&self.others).copied().chain(words)
    }

    fn read(&mut self, key: &str, value: &'a Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.read(key, item)),
            Value::Object(fields) => fields.iter().for_each(|(key, it)| self.read_field(key, it)),
            Value::String(text) if text.is_empty() => {}
            Value::String(text) if text.contains("*** Begin Patch") => {
                let file = |line: &'a str| {
                    PATCH_HEADINGS.iter().find_map(|heading| line.trim().strip_prefix(heading))
                };
                self.paths.extend(text.lines().filter_map(file).map(str::trim));
            }
            Value::String(text) if PATH_KEYS.iter().any(|it| key.ends_with(it)) => {
                self.paths.push(text);
            }
            Value::String(text) if TEXT_KEYS.iter().any(|it| key.contains(it)) => {
                self.texts.push(text)
            }
            Value::String(text) => self.others.push(text),
            _ => {}
        }
    }

    fn read_field(&mut self, given_key: &'a str, value: &'a Value) {
        let key = given_key.to_lowercase();
        let is_set = !matches!(value, Value::Null | Value::Bool(_));
        if given_key.contains(['/', '\\', '.']) {
            self.paths.push(given_key);
        }
        if COMMAND_KEYS.contains(&key.as_str()) && is_set {
            // Some agents also list the programs of the one command that they run.
            let is_summary = key == "commands" && self.command.is_some();
            if !is_summary {
                self.has_extras |= self.command.replace(value).is_some_and(|first| first != value);
            }
            return;
        }
        if DIRECTORY_KEYS.contains(&key.as_str()) {
            let directory = value.as_str().filter(|it| !it.is_empty());
            self.has_extras |= self.directory.zip(directory).is_some_and(|(a, b)| a != b);
            self.directory = directory.or(self.directory);
        }
        let is_filled = is_set && value.as_object().is_none_or(|fields| !fields.is_empty());
        self.has_extras |= is_filled && (key.starts_with("env") || key == "shell");
        self.read(&key, value);
    }
}
