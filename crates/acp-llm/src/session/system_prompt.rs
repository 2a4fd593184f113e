//! The way by which a system prompt reaches an agent. The first that is open is taken: ACP's own
//! parameter, a rule of the profile, or a block of text before the first message.

use serde_json::{Value, json};

use super::SessionSpec;
use crate::profile::Condition;
use crate::types::{Capabilities, SystemPrompt, join_paragraphs};

/// Stands in for the agent's own prompt when a plain model is given none.
const NEUTRAL: &str = "You are a helpful assistant.";

pub(crate) struct SystemRoutes {
    /// The `systemPrompt` of the request that opens the session.
    pub parameter: Option<Value>,
    /// What is left for the profile's rules.
    pub by_rules: SystemPrompt,
    /// What goes in the tool server's instructions.
    pub by_mcp: Option<String>,
    pub by_prompt: Option<String>,
}

impl SystemRoutes {
    pub(crate) fn new(spec: &SessionSpec, can: Capabilities) -> Self {
        let mut rest = spec.process.facts.system.clone();
        let parameter = take_parameter(&mut rest, spec, can)
            .map(|(mode, text)| json!({"mode": mode, "content": [{"type": "text", "text": text}]}));
        let text_where = |is_wanted: &dyn Fn(Condition) -> bool| {
            let text = |condition, text: &Option<String>| {
                text.as_ref().filter(|_| is_wanted(condition)).cloned()
            };
            let replace = text(Condition::System, &rest.replace);
            join_paragraphs(replace, text(Condition::AppendSystem, &rest.append))
        };
        Self {
            parameter,
            by_mcp: text_where(&|condition| spec.setup().by_mcp.contains(&condition)),
            by_prompt: text_where(&|condition| !spec.handles(condition)),
            by_rules: rest,
        }
    }
}

/// Takes out of `system` what the agent says that it accepts, and gives the mode and the text.
fn take_parameter(
    system: &mut SystemPrompt,
    spec: &SessionSpec,
    can: Capabilities,
) -> Option<(&'static str, String)> {
    // The process got these before it could say what it accepts.
    let at_launch = |condition| spec.process.outline().handled_at_launch.contains(&condition);
    let append =
        system.append.take_if(|_| can.append_system_prompt && !at_launch(Condition::AppendSystem));
    if can.replace_system_prompt && !at_launch(Condition::System) && system.append.is_none() {
        let needs_neutral = spec.settings.workspace().is_none() && !spec.handles(Condition::Plain);
        if let Some(replace) = system.replace.take().or(needs_neutral.then(|| NEUTRAL.into())) {
            return Some(("override", join_paragraphs(Some(replace), append)?));
        }
    }
    let replace =
        system.replace.take_if(|_| can.append_system_prompt && !spec.handles(Condition::System));
    Some(("append", join_paragraphs(replace, append)?))
}
