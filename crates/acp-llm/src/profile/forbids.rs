//! Picks the rules that forbid out of an agent's own settings. No I/O.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::matching::{Matcher, Pattern};
use super::template::fill_from_environment;
use crate::types::{merge_fields, plain_text};

/// One `[[policy.forbids]]` rule.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct Forbids {
    /// What is found can be used as `{forbids.NAME}`.
    pub name: String,
    pub source: Source,
    /// What an item of a list must hold.
    #[serde(default)]
    when: Vec<Matcher>,
    /// What is merged into such an item.
    #[serde(default)]
    set: Map<String, Value>,
    /// With this, the rules are a table, in which a later one outranks an earlier.
    table: Option<Table>,
    /// Fits a rule about reading files. Its first group is their pattern; without one, it is all.
    guards: Option<Pattern>,
    /// Fits a rule that denies a command. Its first group is the command's pattern.
    commands: Option<Pattern>,
    /// Points, in an item, to a regular expression for the arguments of a read.
    guards_by: Option<String>,
}

/// A value in some of the agent's own files.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Source {
    from: Vec<String>,
    /// With dots between. Without it, the file's lines are the list.
    pub key: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct Table {
    forbidding: Vec<String>,
    #[serde(default)]
    asking: Vec<String>,
    /// What an exception to a ban becomes, so that the policy still judges it.
    exception: String,
    /// The keys under which there may be exceptions.
    exceptions_for: Option<Pattern>,
    /// Is added to a key that would else replace one of ours, or of an earlier file's.
    #[serde(default)]
    key_suffix: String,
}

/// What keeps a file from the model, or makes an exception.
pub(crate) enum Guard {
    Glob(String),
    Except(String),
    Arguments(String),
    Command { pattern: String, is_ban: bool },
}

impl Guard {
    /// From a line of an ignore file.
    pub(crate) fn of(line: &str) -> Self {
        line.strip_prefix('!').map_or(Self::Glob(line.into()), |glob| Self::Except(glob.into()))
    }
}

impl Source {
    /// Its paths, in which `{project}` is still to be filled in.
    pub(crate) fn paths(&self, variable: &dyn Fn(&str) -> Option<String>) -> Vec<String> {
        self.from.iter().filter_map(|path| fill_from_environment(path, variable)).collect()
    }

    /// What a file has at each key of `A|B`. A step `{NAME}` stands for the file's value of `NAME`.
    pub(crate) fn values_in(&self, file: Value) -> Vec<Value> {
        let Some(keys) = &self.key else { return vec![file] };
        let at = |key: &str| {
            key.split('.').try_fold(&file, |value, step| {
                match step.strip_prefix('{').and_then(|it| it.strip_suffix('}')) {
                    Some(name) => value.get(file.get(name)?.as_str()?),
                    None => value.get(step),
                }
            })
        };
        keys.split('|').filter_map(at).cloned().collect()
    }
}

impl Forbids {
    pub(crate) fn nothing(&self) -> Value {
        if self.table.is_some() { Map::new().into() } else { Value::Array(Vec::new()) }
    }

    /// Adds one file's rules to `found`, and gives the guards among them.
    pub(crate) fn collect(&self, rules: &Value, found: &mut Value) -> Vec<Guard> {
        match (&self.table, found) {
            (Some(table), Value::Object(found)) => self.collect_table(table, rules, found),
            (_, Value::Array(found)) => self.collect_list(rules, found),
            _ => Vec::new(),
        }
    }

    fn collect_list(&self, rules: &Value, found: &mut Vec<Value>) -> Vec<Guard> {
        let items = rules.as_array().into_iter().flatten();
        let mut guards = Vec::new();
        for item in items.filter(|item| self.when.iter().all(|it| it.is_in(item))) {
            let by_arguments = self.guards_by.as_ref().and_then(|at| item.pointer(at)?.as_str());
            guards.extend(by_arguments.map(|regex| Guard::Arguments(regex.into())));
            guards.extend(self.guarded_by(&plain_text(item)).map(|glob| Guard::of(&glob)));
            guards.extend(self.command_in(&plain_text(item), true));
            let mut item = item.clone();
            item.as_object_mut()
                .into_iter()
                .for_each(|it| merge_fields(it, self.set.clone().into()));
            found.push(item);
        }
        guards
    }

    fn collect_table(
        &self,
        table: &Table,
        rules: &Value,
        found: &mut Map<String, Value>,
    ) -> Vec<Guard> {
        let (mut guards, mut has_ban) = (Vec::new(), false);
        for (key, inner) in entries(rules) {
            let may_except = table.exceptions_for.as_ref().is_none_or(|it| it.0.is_match(key));
            let mut kept = Map::new();
            for (pattern, action) in entries(inner) {
                let is_in = |list: &Vec<String>| list.iter().any(|it| action == it);
                let is_ban = is_in(&table.forbidding);
                has_ban |= is_ban;
                let subject =
                    if inner.is_object() { format!("{key} {pattern}") } else { key.into() };
                guards.extend(self.guarded_by(&subject).map(|glob| {
                    let is_guard = is_ban || (is_in(&table.asking) && glob != "*");
                    if is_guard { Guard::Glob(glob) } else { Guard::Except(glob) }
                }));
                guards.extend(self.command_in(&subject, is_ban));
                if is_ban {
                    kept.insert(pattern.into(), action.clone());
                } else if has_ban && may_except {
                    kept.insert(pattern.into(), table.exception.clone().into());
                }
            }
            let Some(first) = kept.values().next().cloned() else { continue };
            let mut key = key.to_owned() + &table.key_suffix;
            while !table.key_suffix.is_empty() && found.contains_key(&key) {
                key += &table.key_suffix;
            }
            let kept = if inner.is_object() { kept.into() } else { first };
            merge_fields(found, Value::from_iter([(key, kept)]));
        }
        guards
    }

    fn command_in(&self, rule: &str, is_ban: bool) -> Option<Guard> {
        let pattern = self.commands.as_ref()?.0.captures(rule)?.get(1)?.as_str().into();
        Some(Guard::Command { pattern, is_ban })
    }

    fn guarded_by(&self, rule: &str) -> Option<String> {
        let found = self.guards.as_ref()?.0.captures(rule)?;
        Some(found.get(1).map_or("*", |glob| glob.as_str()).into())
    }
}

/// A table's entries. A bare value is one for everything.
fn entries(value: &Value) -> Vec<(&str, &Value)> {
    match value {
        Value::Object(fields) => fields.iter().map(|(key, it)| (key.as_str(), it)).collect(),
        bare => vec![("*", bare)],
    }
}
