//! Compares what an agent was told with the conversation that its client holds.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::conversation::{Conversation, Entry};
use crate::model::Model;
use crate::reply::{items, text};

/// Begins each word that is unique to one turn of one conversation.
pub(super) const MARK: &str = "mark_";

/// A line, and the element of a transcript in which it would stand.
type Line = (String, String);

/// `report` is the scripted agent's answer to `@@history`, the last prompt of `conversation`.
pub(crate) fn check_report(conversation: &Conversation, report: &str) -> Result<()> {
    let (transcript, live) = reported_lines(&serde_json::from_str(report)?)?;
    let mut wanted = lines(conversation);
    let mut later = wanted.split_off(transcript.len().min(wanted.len()));
    // In a live session, calls and their results go over MCP, where the report doesn't see them.
    later.retain(|(element, _)| !element.starts_with("tool-"));
    ensure!(
        transcript == wanted && live == later,
        "the agent was told {transcript:?} and then {live:?}, not {wanted:?} and then {later:?}"
    );
    Ok(())
}

/// A real agent adds words of its own, so only the marked ones are compared.
pub(super) fn check_request(conversation: &Conversation, model: &Model) -> Result<()> {
    let history = format!("{:?}", lines(conversation));
    let wanted = marks(&history);
    let request = model.last_request_with(wanted.last().context("no word is marked")?)?;
    let sent = marks(&request);
    ensure!(sent == wanted, "the model was sent {sent:?}, not {wanted:?}");
    Ok(())
}

fn marks(text: &str) -> Vec<&str> {
    let words = text.match_indices(MARK).map(|(at, _)| &text[at..]);
    let words = words.filter_map(|it| it.split(|c: char| c != '_' && !c.is_alphanumeric()).next());
    words.collect()
}

fn lines(conversation: &Conversation) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut add = |element: &str, text: &str| {
        lines.extend(text.lines().map(|line| (element.to_owned(), line.trim().to_owned())));
    };
    add("system", conversation.system.as_deref().unwrap_or_default());
    for entry in &conversation.entries {
        match entry {
            Entry::User(text) => add("user", text),
            Entry::Assistant(text) => add("assistant", text),
            Entry::Calls(calls) => {
                calls.iter().for_each(|call| add("tool-call", &call.arguments.to_string()));
            }
            Entry::Results(results) => results.iter().for_each(|(_, it)| add("tool-result", it)),
        }
    }
    lines
}

/// The lines that stand in elements, and those that the session saw as they happened.
fn reported_lines(report: &Value) -> Result<(Vec<Line>, Vec<Line>)> {
    let (mut transcript, mut live, mut open) = (Vec::new(), Vec::new(), Vec::new());
    for block in items(report) {
        for line in text(&block["text"]).lines().map(str::trim) {
            if line.starts_with("</") {
                open.pop().context("an element ends twice")?;
            } else if let Some(tag) = line.strip_prefix('<') {
                let name = tag.split(' ').next().and_then(|name| name.rsplit_once('-'));
                open.push(name.context("a tag has no suffix")?.0);
            } else {
                match open.last().copied() {
                    Some("instruction") => {}
                    Some(element) => {
                        ensure!(live.is_empty(), "a transcript came after {live:?}");
                        transcript.push((element.into(), line.into()));
                    }
                    None => live.push((text(&block["role"]).into(), line.into())),
                }
            }
        }
    }
    Ok((transcript, live))
}
