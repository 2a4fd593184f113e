//! The files that an agent's own rules keep from its model. No I/O.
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
            Guard::Glob(text) => glob(text, false),
            Guard::Except(text) => glob(text, true),
            Guard::Arguments(text) => Rule::Arguments(Regex::new(text).ok()),
        };
        let has_ban = |list: &&Vec<Guard>| list.iter().any(|it| !matches!(it, Guard::Except(_)));
        let lists = guards.iter().filter(has_ban).map(|list| list.iter().map(rule).collect());
        Self {
            lists: lists.collect(),
            workspace: folders.last().map(Into::into).unwrap_or_default(),
        }
    }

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
    let compile = |text: &String| {
        let forms = [text.clone(), text.replace("**", "*"), Pattern::escape(text)];
        forms.iter().find_map(|form| Pattern::new(form).ok())
    };
    readings.iter().filter_map(compile).collect()
}
