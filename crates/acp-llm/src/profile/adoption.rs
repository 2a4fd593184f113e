//! Fits a known agent's profile to a command of the user's that runs that agent.

use serde_json::{Value, json};

use super::{Profile, Rules};

impl Profile {
    /// Whether its author has said if it holds the policy, so that nothing is to be inferred.
    pub(crate) fn speaks_for_itself(&self) -> bool {
        self.0.get("sandbox").is_some_and(|sandbox| sandbox.get("holds-policy").is_some())
    }

    /// This profile, with `own` laid over it. `launcher` are the words that stand for the agent's
    /// program, and `arguments` the rest of the command in `own`.
    pub(crate) fn adopted(
        mut self,
        rules: &Rules,
        mut own: Self,
        launcher: &[String],
        arguments: &[String],
    ) -> Self {
        let Some((program, usual)) = rules.command.split_first() else { return own };
        // With an absolute path, no installed agent can take the place of the user's.
        own.0.insert("command".into(), [launcher, arguments].concat().into());
        if own.0.contains_key("setup") && !rules.setup.is_empty() {
            // Two sets of rules for one agent would clash.
            self.0.retain(|key, _| key == "sandbox");
            return self.unproven().overridden_by(own);
        }
        // An argument that it was not verified with may switch its restrictions off.
        if rules.verified.is_some() && !arguments.iter().all(|argument| usual.contains(argument)) {
            self = self.unproven();
        }
        self.0.values_mut().for_each(|value| redirect_commands(value, program, launcher));
        if let Some(Value::Array(setup)) = self.0.get_mut("setup") {
            setup.insert(0, put_on_path(program, launcher));
        }
        self.overridden_by(own)
    }

    fn unproven(mut self) -> Self {
        if let Some(Value::Object(sandbox)) = self.0.get_mut("sandbox") {
            sandbox.shift_remove("holds-policy");
        }
        self
    }
}

/// Probes and inquiries must ask the very program that will run.
fn redirect_commands(value: &mut Value, program: &str, launcher: &[String]) {
    if let Some(Value::Array(words)) = value.get_mut("command")
        && words.first().is_some_and(|first| first == program)
    {
        words.splice(..1, launcher.iter().map(|word| word.as_str().into()));
    }
    let redirect = |inner: &mut Value| redirect_commands(inner, program, launcher);
    match value {
        Value::Array(items) => items.iter_mut().for_each(redirect),
        Value::Object(fields) => fields.values_mut().for_each(redirect),
        _ => {}
    }
}

/// A rule for the profile's scripts, which call the program by its name.
fn put_on_path(program: &str, launcher: &[String]) -> Value {
    // Quoting fails only on NUL, with which the command cannot start anyway.
    let line = shlex::try_join(launcher.iter().map(String::as_str)).unwrap_or_default();
    let script = format!("#!/bin/sh\nexec {line} \"$@\"\n");
    json!({
        "when": ["unix"],
        "files": {format!("launcher/{program}"): script},
        "env": {"PATH": "{files}/launcher:{$PATH}"},
    })
}
