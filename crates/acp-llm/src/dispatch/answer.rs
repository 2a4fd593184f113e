//! Runs a turn, and asks for a correction where its answer is not what was required.

use super::context::Context;
use super::job::Job;
use crate::config::Settings;
use crate::conversation::Prompt;
use crate::output::Output;
use crate::session::AgentSession;
use crate::turn::{Caller, Stop, Turn};
use crate::types::{Error, ErrorKind, Event, FinishReason, Request, Result};

/// How often an agent is shown what is wrong with its JSON and asked again.
const JSON_CORRECTIONS: u8 = 2;
const TOOL_CALL_CORRECTIONS: u8 = 1;

/// How a session's history compares with the caller's after an answer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Same,
    /// It has more of the answer, which the request's stop sequence or cap has cut.
    Cut,
    Other,
}

pub(super) async fn run(
    context: &Context,
    job: &Job,
    session: &mut AgentSession,
    turn: &mut Turn,
    output: &mut Output,
) -> Result<Ending> {
    let (settings, request) = (&context.settings, &job.request);
    let caller = Caller {
        settings,
        cancel: &context.cancel,
        session_name: context.name.as_ref().map(|name| name.name.as_str()),
        only_tool: request.tool_choice.named(),
        quiet: context.pool.quiet_after_reply(session),
        is_command: request.command.is_some(),
    };
    let limit =
        if request.tool_choice.is_forced() { TOOL_CALL_CORRECTIONS } else { JSON_CORRECTIONS };
    let mut shortfalls = Vec::new();
    loop {
        let stop = turn.run(session, output, &caller).await;
        output.response.model = session.options.model().or_else(|| job.spec.model_at_launch());
        output.response.usage =
            if session.link.prompt.is_none() { turn.usage() } else { turn.context() };
        let is_sound = shortfalls.is_empty() && session.divergence.is_none();
        let (reason, ending) = match stop? {
            Stop::Calls(calls) => {
                session.check_listing()?;
                let mut notices =
                    calls.iter().filter_map(|it| session.spec.tools().rounding_notice(it));
                notices.try_for_each(|notice| output.publish(Event::Notice(notice)))?;
                output.end_with_calls(calls)?;
                return Ok(if is_sound { Ending::Same } else { Ending::Other });
            }
            Stop::Ended(FinishReason::Cancelled) => (FinishReason::Cancelled, Ending::Other),
            Stop::Ended(reason) => (reason, Ending::Same),
            Stop::Cut(reason) if output.is_cut_as_asked => (reason, Ending::Cut),
            Stop::Cut(reason) => (reason, Ending::Other),
        };
        let Some(shortfall) = output.end(reason)? else {
            return Ok(if is_sound { ending } else { Ending::Other });
        };
        if shortfalls.len() == usize::from(limit) || !output.can_retry() {
            return Err(invalid_output(settings, request, &shortfall, shortfalls.first()));
        }
        tracing::debug!(agent = settings.agent(), "retrying an answer that was not as required");
        output.expect(request)?;
        let (can, tools) = (session.agent.info.capabilities, session.spec.tools());
        let again = Prompt::write(settings, can, tools, |it| it.again(&shortfall, request))?;
        turn.prompt(session, again);
        shortfalls.push(shortfall);
    }
}

fn invalid_output(
    settings: &Settings,
    request: &Request,
    last: &str,
    first: Option<&String>,
) -> Error {
    let wanted = match request.tool_choice.named() {
        Some(tool) => format!("a call of {tool}"),
        None => "what was required".into(),
    };
    let mut message = format!("{} did not give {wanted}: {last}", settings.agent());
    if let Some(first) = first.filter(|first| *first != last) {
        message += &format!(" (and at first: {first})");
    }
    Error::new(ErrorKind::InvalidOutput, message)
}
