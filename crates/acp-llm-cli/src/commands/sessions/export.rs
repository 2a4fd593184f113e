//! A session as Markdown. All that is not our own words stands in code blocks and spans, where no
//! reader of Markdown finds headings, HTML, links or images.

use acp_llm::{Message, Part, StoredSession};

use super::{label, place, speaker, updated};
use crate::terminal::Paint;

const DISARM: Paint = Paint { has_colour: false };

pub(super) fn markdown(session: &StoredSession) -> String {
    let mut text = format!("# Session {}\n\n", span(&session.name));
    let facts = [
        ("Agent", Some(&session.agent)),
        ("Model", session.model.as_ref()),
        ("Effort", session.effort.as_ref()),
        ("Directory", Some(&place(session))),
        ("Updated", Some(&updated(session))),
    ];
    text.extend(
        facts.iter().filter_map(|(name, it)| Some(format!("- {name}: {}\n", span((*it)?)))),
    );
    let system = session.system_prompt().map(Message::system);
    for message in system.iter().chain(&session.messages) {
        text += &format!("\n## {}\n", speaker(message));
        for part in &message.parts {
            text += &match part {
                Part::Text(words) => format!("\n{}", block(words)),
                other => format!("\n{}\n", span(&label(other))),
            };
        }
    }
    text
}

/// It is indented, which Markdown takes off again, so that in the file too no line of the text can
/// pass for one of our headings.
fn block(text: &str) -> String {
    let (text, fence) = (DISARM.plain(text), "`".repeat(longest_run(text).max(2) + 1));
    let indented = |line: &str| if line.is_empty() { "\n".into() } else { format!("  {line}\n") };
    format!("  {fence}text\n{}  {fence}\n", text.lines().map(indented).collect::<String>())
}

fn span(text: &str) -> String {
    let (text, ticks) = (DISARM.plain(text).replace('\n', " "), "`".repeat(longest_run(text) + 1));
    let pad = if ticks.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

fn longest_run(text: &str) -> usize {
    text.split(|it| it != '`').map(str::len).max().unwrap_or(0)
}
