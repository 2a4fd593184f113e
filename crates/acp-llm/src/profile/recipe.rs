//! Turns facts into arguments, variables, files and session parameters. No I/O.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::scripts::{self, Preload};
use super::setup::{Awaited, Condition, Import, Marker, Probe, SessionRequest, Setup};
use super::template::Template;
use super::{Facts, Host, Rules};
use crate::types::{merge_fields, merge_lists, plain_text};

#[derive(Default)]
pub(crate) struct Recipe {
    pub launch: Launch,
    pub session: SessionSetup,
    /// The conditions that some rule has taken care of.
    pub handled: Vec<Condition>,
    /// Those of them whose rule changes how the process is started.
    pub handled_at_launch: Vec<Condition>,
    /// Reasons to refuse, each with the markers that it depends on, if any.
    pub refusals: Vec<(String, Vec<Marker>)>,
}

/// What is done once for a process.
#[derive(Default, Serialize)]
pub(crate) struct Launch {
    pub args: Vec<String>,
    pub env: Map<String, Value>,
    pub default_env: Map<String, Value>,
    pub unset_env: Vec<String>,
    pub env_files: Vec<String>,
    pub files: Map<String, Value>,
    pub links: BTreeMap<String, String>,
    pub copies: BTreeMap<String, String>,
    pub imports: Vec<Import>,
    pub derived_files: BTreeMap<String, Probe>,
    pub probes: Vec<Probe>,
    pub compile_cache: bool,
}

/// What is done for each session.
#[derive(Default)]
pub(crate) struct SessionSetup {
    pub params: Map<String, Value>,
    pub directory_files: Map<String, Value>,
    pub mode: Option<String>,
    pub options: BTreeMap<String, String>,
    pub calls: Vec<SessionRequest>,
    pub awaited: Vec<Awaited>,
    /// The conditions whose text goes in our MCP server's instructions.
    pub by_mcp: Vec<Condition>,
    pub mention_prefix: Option<String>,
    pub one_turn: bool,
    pub clears: bool,
}

impl Rules {
    /// Whether any rule depends on `condition`.
    pub(crate) fn names(&self, condition: Condition) -> bool {
        self.setup.iter().flat_map(wanted_by).any(|wanted| wanted == condition)
    }

    pub(crate) fn recipe(&self, facts: &Facts, host: &Host<'_>) -> Recipe {
        let (mut recipe, mut preload) = (Recipe::default(), Preload::default());
        let applies = |setup: &&Setup| {
            setup
                .when
                .iter()
                .all(|it| it.0.iter().any(|(condition, must)| facts.holds(*condition) == *must))
        };
        for setup in self.setup.iter().filter(applies) {
            let met: Vec<Condition> =
                wanted_by(setup).filter(|condition| facts.holds(*condition)).collect();
            let filled = |item| Template { facts, host, item }.fill(json!(setup));
            let mut whole = parse(filled(None));
            if let Some(probe) = whole.for_each.take() {
                let items = host.found.get(recipe.launch.probes.len()).into_iter().flatten();
                let mut all = json!({});
                items.for_each(|item| merge_lists(&mut all, filled(Some(item))));
                recipe.launch.probes.push(probe);
                whole = parse(all);
            }
            for (name, script) in std::mem::take(&mut whole.scripts) {
                match scripts::text_of(&script) {
                    Ok(text) => drop(whole.files.insert(name, text.into())),
                    Err(cause) => recipe.refusals.push((wrong_rule(cause), Vec::new())),
                }
            }
            if whole.system_by_mcp {
                recipe.session.by_mcp.extend(&met);
            }
            let tables = [&whole.env, &whole.default_env, &whole.files];
            let has_list = !whole.args.is_empty() || !whole.preload.is_empty();
            if has_list || tables.iter().any(|table| !table.is_empty()) {
                recipe.handled_at_launch.extend(&met);
            }
            recipe.handled.extend(met);
            preload.add(&whole);
            recipe.add(whole);
        }
        if let Err(cause) = preload.apply(&mut recipe.launch, host) {
            recipe.refusals.push((wrong_rule(cause), Vec::new()));
        }
        recipe
    }
}

fn wanted_by(setup: &Setup) -> impl Iterator<Item = Condition> {
    setup
        .when
        .iter()
        .flat_map(|it| &it.0)
        .filter(|(_, must)| *must)
        .map(|(condition, _)| *condition)
}

/// A list or a number can have been filled in where text belongs.
fn parse(filled: Value) -> Setup {
    serde_json::from_value(filled)
        .unwrap_or_else(|cause| Setup { refuse: Some(wrong_rule(cause)), ..Setup::default() })
}

fn wrong_rule(cause: impl std::fmt::Display) -> String {
    format!("a setup rule of the agent's profile is wrong: {cause}")
}

impl Recipe {
    fn add(&mut self, setup: Setup) {
        let Self { launch, session, .. } = self;
        for arg in &setup.args {
            let words = arg.as_array().map_or(std::slice::from_ref(arg), Vec::as_slice);
            launch.args.extend(words.iter().map(plain_text));
        }
        merge_fields(&mut launch.env, setup.env.into());
        merge_fields(&mut launch.default_env, setup.default_env.into());
        merge_fields(&mut launch.files, setup.files.into());
        launch.unset_env.extend(setup.unset_env);
        launch.env_files.extend(setup.env_files);
        launch.links.extend(setup.links);
        launch.copies.extend(setup.copies);
        launch.imports.extend(setup.imports);
        launch.derived_files.extend(setup.derived_files);
        launch.compile_cache |= setup.compile_cache;
        merge_fields(&mut session.params, setup.session.into());
        merge_fields(&mut session.directory_files, setup.directory_files.into());
        session.mode = setup.mode.or(session.mode.take());
        session.options.extend(setup.options);
        session.calls.extend(setup.calls);
        session.awaited.extend(setup.awaits);
        session.mention_prefix = setup.mention_prefix.or(session.mention_prefix.take());
        session.one_turn |= setup.one_turn;
        session.clears |= setup.clears;
        self.refusals.extend(setup.refuse.map(|reason| (reason, setup.if_found)));
    }
}
