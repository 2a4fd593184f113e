//! The files and commands that an agent's own rules keep from its model. No I/O.
//!
//! Agents differ in what a pattern means, so each is read in the widest of their ways.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use regex_lite::Regex;

use crate::profile::Guard;

pub(crate) struct Guarded {
    /// A list for each file of settings. In a list the last rule that fits decides, so one file's
    /// exception does not lift another's ban.
    lists: Vec<Vec<Rule>>,
    /// Likewise for commands: each pattern, and whether it bans.
    commands: Vec<Vec<(Pattern, bool)>>,
    workspace: PathBuf,
}

enum Rule {
    Glob {
        readings: Vec<Pattern>,
        is_exception: bool,
    },
    /// None if it cannot be read here, and so may mean any file.
    Arguments(Option<Regex>),
}

impl Guarded {
    /// `folders` are those that a pattern may be relative to, with the workspace last.
    pub(super) fn new(guards: Vec<Vec<Guard>>, folders: &[&Path], home: &Path) -> Self {
        let glob = |text: &str, is_exception| Rule::Glob {
            readings: readings(text, folders, home),
            is_exception,
        };
        let rule = |guard: &Guard| match guard {
            Guard::Glob(text) => Some(glob(text, false)),
            Guard::Except(text) => Some(glob(text, true)),
            Guard::Arguments(text) => Some(Rule::Arguments(Regex::new(text).ok())),
            Guard::Command { .. } => None,
        };
        let command = |guard: &Guard| match guard {
            Guard::Command { pattern, is_ban } => {
                Some((compile(&pattern.replace(":*", " *"))?, *is_ban))
            }
            _ => None,
        };
        let is_ban = |guard: &Guard| matches!(guard, Guard::Glob(_) | Guard::Arguments(_));
        let with_bans = guards.iter().filter(|list| list.iter().any(is_ban));
        Self {
            lists: with_bans.map(|list| list.iter().filter_map(rule).collect()).collect(),
            commands: guards.iter().map(|list| list.iter().filter_map(command).collect()).collect(),
            workspace: folders.last().map(Into::into).unwrap_or_default(),
        }
    }

    /// A pattern such as `git log *` also stands for the bare command.
    pub(crate) fn bans(&self, line: &str) -> bool {
        let fits = |(pattern, _): &&(Pattern, bool)| {
            pattern.matches(line) || pattern.matches(&format!("{line} "))
        };
        self.commands.iter().any(|list| list.iter().rfind(fits).is_some_and(|(_, is_ban)| *is_ban))
    }

    /// Whether no file is guarded.
    pub(crate) fn is_empty(&self) -> bool {
        self.lists.is_empty()
    }

    /// `path` is absolute.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        let is_ban = |rule: &Rule| !matches!(rule, Rule::Glob { is_exception: true, .. });
        let last_fit =
            |list: &Vec<Rule>| list.iter().rfind(|rule| self.fits(rule, path)).is_some_and(is_ban);
        self.lists.iter().any(last_fit)
    }

    fn fits(&self, rule: &Rule, path: &Path) -> bool {
        let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
        match rule {
            Rule::Glob { readings, is_exception } => {
                // A ban on a folder covers what is in it.
                let mut places = path.ancestors().take(if *is_exception { 1 } else { usize::MAX });
                places.any(|place| readings.iter().any(|it| it.matches_path_with(place, options)))
            }
            Rule::Arguments(regex) => {
                let names = [path, path.strip_prefix(&self.workspace).unwrap_or(path)];
                let arguments = names.map(|it| format!("{{\0\"file_path\":{it:?}\0}}"));
                regex.as_ref().is_none_or(|regex| arguments.iter().any(|it| regex.is_match(it)))
            }
        }
    }
}

fn readings(text: &str, folders: &[&Path], home: &Path) -> Vec<Pattern> {
    let under = |folder: &Path, rest: &str| {
        format!("{}/{rest}", Pattern::escape(&folder.to_string_lossy()))
    };
    let text = text.trim().trim_end_matches('/');
    let mut readings = Vec::new();
    if let Some(rest) = text.strip_prefix("~/").or(text.strip_prefix("$HOME/")) {
        readings.push(under(home, rest));
    } else {
        let relative = text.trim_start_matches("./").trim_start_matches('/');
        readings.extend(text.starts_with('/').then(|| format!("/{relative}")));
        readings.extend(folders.iter().map(|folder| under(folder, relative)));
        if !relative.contains('/') && !text.starts_with('/') {
            readings.extend(folders.first().map(|top| under(top, &format!("**/{relative}"))));
        }
    }
    readings.iter().filter_map(|text| compile(text)).collect()
}

fn compile(text: &str) -> Option<Pattern> {
    let forms = [text.into(), text.replace("**", "*"), Pattern::escape(text)];
    forms.iter().find_map(|form| Pattern::new(form).ok())
}
