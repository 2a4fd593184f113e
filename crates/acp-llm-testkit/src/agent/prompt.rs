//! Chooses the script for a prompt.

use std::collections::VecDeque;

use serde_json::Value;

use super::flags::Reply;
use crate::markup;
use crate::script::{self, Directive};

pub(super) fn script_for(
    prompt: &[Value],
    replies: &[Reply],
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
    if let Some(last) = newest_first.next()
        && let Some(reply) = replies.iter().find(|reply| last.contains(&reply.when))
    {
        return reply.script.clone();
    }
    let results = markup::last_tool_results(&texts.join("\n"));
    if !results.is_empty() {
        return vec![Directive::echo(&script::result_answer(&results))];
    }
    vec![postponed.pop_front().unwrap_or_else(|| Directive::echo("ok"))]
}
