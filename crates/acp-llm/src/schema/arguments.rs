//! A tool's parameters as an agent is given them, and the way from its arguments to the caller's.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::dialects::standardize;
use super::fit::{Fitter, describe};
use super::keywords::is_constraint;
use super::top::{Top, flatten};
use super::{Fields, read};
use crate::profile::SchemaRules;
use crate::util::UniqueNames;

/// Anthropic's API refuses a whole tool for any other name of an argument.
const NAME_PUNCTUATION: &str = "_-.";
const LONGEST_NAME: usize = 64;

#[cfg_attr(not(feature = "tools"), expect(dead_code))]
pub(crate) struct Arguments {
    pub schema: Fields,
    /// What the tool's description must add, because `schema` does not carry it.
    pub remark: Option<String>,
    /// The offered name of each argument that could not keep its own, and the other way round.
    offered_names: HashMap<String, String>,
    own_names: HashMap<String, String>,
    /// The arguments that are the agent's own business.
    added: Vec<String>,
    defaults: HashMap<String, Value>,
}

/// Whether `parameters` allow an object, as arguments always are.
pub(crate) fn may_describe_arguments(parameters: &Value) -> bool {
    let Some(fields) = parameters.as_object() else {
        return parameters.is_null() || *parameters == true || *parameters == json!([]);
    };
    let given = fields.get_key_value("type").map(|(key, names)| (key.clone(), names.clone()));
    match standardize(given.into_iter().collect(), &Value::Null).get("type") {
        Some(Value::Array(names)) => names.contains(&"object".into()),
        name => name.is_none_or(|name| name == "object"),
    }
}

impl Arguments {
    /// The default of the argument that the caller knows by `name`.
    pub(crate) fn default_of(&self, name: &str) -> Option<&Value> {
        self.defaults.get(name)
    }

    /// Whether the caller gets them just as the model writes them.
    pub(crate) fn are_as_offered(&self) -> bool {
        self.own_names.is_empty() && self.added.is_empty()
    }

    pub(crate) fn new(parameters: &Value, rules: &SchemaRules) -> Self {
        let whole = read(parameters);
        let Top { mut fields, mut is_looser } = flatten(&whole);
        let properties = fields.get("properties").and_then(Value::as_object).into_iter().flatten();
        let default =
            |(name, it): (&String, &Value)| Some((name.clone(), it.get("default")?.clone()));
        let defaults = properties.filter_map(default).collect();
        let offered_names = offered_names(&fields, rules);
        if !offered_names.is_empty() {
            is_looser |= rename(&mut fields, &offered_names);
        }
        let top = Value::from(fields);
        let mut schema = Fitter { document: &top, rules }.fit(&top);
        for (own, offered) in &offered_names {
            if let Some(Value::Object(property)) = schema["properties"].get_mut(offered) {
                describe(property, &format!("This is the argument {}.", json!(own)));
            }
        }
        // The agent would otherwise refuse its own argument where no others are allowed.
        for name in rules.added_arguments.iter().filter(|_| top["additionalProperties"] == false) {
            schema["properties"][name] = json!({});
        }
        let takes_others = top.get("patternProperties").is_some()
            || top.get("additionalProperties").is_some_and(|others| *others != false);
        let is_cut = is_looser
            || (takes_others && rules.forbids_other_arguments)
            || rules.size_limit.is_some_and(|limit| schema.to_string().len() > limit);
        Self {
            schema: if let Value::Object(fields) = schema { fields } else { Fields::new() },
            remark: is_cut.then(|| {
                format!("Its parameters are simplified. The arguments must fit this JSON Schema: {whole}")
            }),
            own_names: offered_names.iter().map(|(own, it)| (it.clone(), own.clone())).collect(),
            offered_names,
            added: rules.added_arguments.clone(),
            defaults,
        }
    }

    /// The arguments of the agent's call, as the caller's schema describes them.
    pub(crate) fn for_caller(&self, mut arguments: Fields) -> Value {
        arguments.retain(|name, _| !self.added.contains(name));
        with_names(arguments, &self.own_names).into()
    }

    /// The arguments of an earlier call, as the model would have written them.
    pub(crate) fn for_model(&self, arguments: &Value) -> Value {
        match arguments {
            Value::Object(fields) => with_names(fields.clone(), &self.offered_names).into(),
            other => other.clone(),
        }
    }
}

fn offered_names(top: &Fields, rules: &SchemaRules) -> HashMap<String, String> {
    let is_usable = |name: &&String| {
        (rules.any_argument_name || UniqueNames::is_plain(name, NAME_PUNCTUATION, LONGEST_NAME))
            && !rules.added_arguments.contains(name)
    };
    let own = top["properties"].as_object().into_iter().flat_map(Fields::keys);
    let (usable, unusable): (Vec<_>, Vec<_>) = own.partition(is_usable);
    let mut taken: UniqueNames = usable.into_iter().chain(&rules.added_arguments).collect();
    let offered = |own: &String| (own.clone(), taken.claim(own, NAME_PUNCTUATION, LONGEST_NAME));
    unusable.into_iter().map(offered).collect()
}

/// Tells whether rules had to go, because they speak of the arguments by their own names.
fn rename(top: &mut Fields, names: &HashMap<String, String>) -> bool {
    if let Some(Value::Object(properties)) = top.get_mut("properties") {
        *properties = with_names(std::mem::take(properties), names);
    }
    for name in top.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(offered) = name.as_str().and_then(|own| names.get(own)) {
            *name = offered.as_str().into();
        }
    }
    let (before, has_patterns) = (top.len(), top.contains_key("patternProperties"));
    top.retain(|keyword, _| match keyword.as_str() {
        "type" | "properties" | "required" => true,
        "additionalProperties" => !has_patterns,
        other => !is_constraint(other),
    });
    top.len() < before
}

fn with_names(fields: Fields, names: &HashMap<String, String>) -> Fields {
    let renamed = |(name, value)| (names.get(&name).cloned().unwrap_or(name), value);
    fields.into_iter().map(renamed).collect()
}
