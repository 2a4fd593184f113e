//! The calls of the caller's tools that a turn is holding.

mod written;

use std::task::Poll;
use std::time::Duration;

pub(super) use self::written::Writing;
use self::written::WrittenArguments;
use crate::profile::ToolRules;
use crate::tool_server::HeldCall;
use crate::types::{Part, ToolCall, ToolResult};

/// A call and the agent's report of it travel by different roads. This is how long a call that has
/// been reported is waited for.
const LONGEST_WAIT_FOR_CALL: Duration = Duration::from_millis(400);
/// The report always comes, and the text before the call would be lost without it.
const LONGEST_WAIT_FOR_REPORT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Calls {
    /// Those that the caller has been told of.
    told: Vec<HeldCall>,
    pub untold: Vec<HeldCall>,
    pub written: WrittenArguments,
}

impl Calls {
    /// How much longer to wait before the caller is told. The agent announces a call after the
    /// text that precedes it, so waiting for that also keeps the text with its own answer.
    pub(super) fn patience(&self, announced: usize, rules: &ToolRules) -> Duration {
        let held = self.untold.len();
        let mut tags = self.untold.iter().flat_map(|held| &held.tags);
        let unannounced = (held > announced && !rules.named_by.is_empty())
            || tags.any(|id| self.written.is_open(id));
        let unmade = held < announced && rules.parallel;
        let gather = Duration::from_millis(rules.gather_ms);
        match (unannounced, unmade) {
            (true, _) => gather.max(LONGEST_WAIT_FOR_REPORT),
            (_, true) => gather.max(LONGEST_WAIT_FOR_CALL),
            _ => gather,
        }
    }

    pub(super) fn tell(&mut self) -> Vec<ToolCall> {
        self.told = std::mem::take(&mut self.untold);
        // Parallel calls arrive in any order, and a caller may run them one after another.
        self.told.sort_by_key(|held| self.written.place_of(&held.tags));
        for HeldCall { call, tags, tools, .. } in &mut self.told {
            let written = tags.iter().find_map(|id| self.written.take(id));
            if let Some((written, tool)) = written.zip(tools.named(&call.name)) {
                call.arguments = tool.arguments.for_caller(written);
            }
        }
        if let Some((tag, id)) = self.written.take_streamed()
            && let Some(at) = self.told.iter().position(|held| held.tags.contains(&tag))
        {
            self.told[at].call.id = id;
            self.told[..=at].rotate_right(1);
        }
        self.told.iter().map(|held| held.call.clone()).collect()
    }

    /// Waits until the agent gives up on any call that the caller is running.
    pub(super) async fn abandoned(&mut self) {
        std::future::poll_fn(|context| {
            let any = self.told.iter_mut().any(|held| held.result.poll_closed(context).is_ready());
            if any { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    pub(super) fn can_resolve(&self, results: &[&ToolResult], rules: &ToolRules) -> bool {
        self.told.iter().all(|held| {
            !held.result.is_closed() && result_of(held, results).is_some_and(|it| fits(it, rules))
        })
    }

    /// Hands the results to the agent. False if they must go by transcript instead.
    pub(super) fn resolve(&mut self, results: &[&ToolResult], rules: &ToolRules) -> bool {
        self.can_resolve(results, rules)
            && self.told.drain(..).all(|held| {
                let result = result_of(&held, results).map(|result| shielded(result, rules));
                result.is_some_and(|result| held.result.send(result).is_ok())
            })
    }
}

fn result_of<'a>(held: &HeldCall, results: &[&'a ToolResult]) -> Option<&'a ToolResult> {
    results.iter().copied().find(|result| result.call_id == held.call.id)
}

/// Keeps an agent from reading a result as JSON, and writing it out in its own way.
fn shielded(result: &ToolResult, rules: &ToolRules) -> ToolResult {
    let mut result = result.clone();
    for part in &mut result.content {
        if let Part::Text(text) = part
            && text.trim_start().starts_with(['{', '['])
        {
            text.push_str(&rules.json_suffix);
        }
    }
    result
}

/// Whether the agent would pass all of the result on to its model.
fn fits(result: &ToolResult, rules: &ToolRules) -> bool {
    let bytes: usize = result.content.iter().filter_map(Part::as_text).map(str::len).sum();
    bytes <= rules.result_limit
        && result.content.iter().all(|part| match part {
            Part::Text(text) => !rules.result_changes.any_match(text),
            Part::Image(_) => rules.result_images,
            _ => false,
        })
}
