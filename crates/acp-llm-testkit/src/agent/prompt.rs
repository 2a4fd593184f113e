//! Chooses the script for a prompt.

use std::collections::VecDeque;

use serde_json::Value;

use crate::markup;
use crate::replies::Replies;
use crate::script::{self, Directive};

pub(super) fn script_for(
    prompt: &[Value],
    replies: &Replies,
    postponed: &mut VecDeque<Directive>,
) -> Vec<Directive> {
    let texts: Vec<&str> = prompt.iter().filter_map(|block| block["text"].as_str()).collect();
    if let Some(command) = texts.first().and_then(|text| text.strip_prefix('/')) {
        return vec![Directive::echo(&format!("ran command {}", command.trim_end()))];
    }
    let mut newest_first = texts.iter().rev().filter(|text| !markup::has_tag(text));
    let mut scripts = newest_first.clone().map(|text| script::parse(text));
    if let Some(script) = scripts.find(|script| !script.is_empty()) {
        return script;
    }
    if let Some(script) = newest_first.next().and_then(|last| replies.script_for(last)) {
        return script;
    }
    let results = markup::last_tool_results(&texts.join("\n"));
    if !results.is_empty() {
        return vec![Directive::echo(&script::result_answer(&results))];
    }
    vec![postponed.pop_front().unwrap_or_else(|| Directive::echo("ok"))]
}
