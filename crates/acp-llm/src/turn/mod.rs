//! One turn: from a prompt to its reply, pausing while the caller runs tools.

mod activities;
mod calls;
mod ending;
mod events;
mod model_call;
mod paragraphs;
mod permissions;
mod reading;
mod refusal;
mod retries;
mod stopping;
mod waiting;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol_schema::v1::ContentBlock;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::broadcast::{self};
use tokio::time::{Instant, Sleep, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use self::calls::Calls;
use self::events::EventReader;
use self::permissions::{Asker, Outcome, Permissions};
use self::refusal::Refusal;
use self::retries::RetryWatch;
pub(crate) use self::waiting::Waiting;
use crate::config::Settings;
use crate::output::{Halt, Output};
use crate::session::{AgentSession, Meter};
use crate::tool_server::{Endpoint, HeldCall};
use crate::types::{Error, FinishReason, Result, ToolCall, ToolResult, Usage};
use crate::util::grace_after;

pub(crate) struct Turn {
    reader: EventReader,
    permissions: Permissions,
    calls: Calls,
    /// The one tool that may be called in the present answer.
    only_tool: Option<String>,
    /// The last refusal, and how much the agent had said by then.
    refusal: Option<(Refusal, usize)>,
    /// It has been handed tool results, and the agent has sent nothing since. An agent reports
    /// a call as done before it goes on, so it has not acted on them.
    pub results_unheard: bool,
    /// How much the agent had said when it was last handed tool results.
    said_before_results: Option<usize>,
}

/// What belongs to the call that is driving a turn, and not to the session.
pub(crate) struct Caller<'a> {
    pub settings: &'a Arc<Settings>,
    pub cancel: &'a CancellationToken,
    pub session_name: Option<&'a str>,
    /// The one tool that may be called.
    pub only_tool: Option<&'a str>,
    /// How long the agent must be silent after its reply before the answer counts as whole.
    pub quiet: Duration,
    /// The prompt is a slash command, which may rightly say nothing.
    pub is_command: bool,
}

pub(crate) enum Stop {
    /// The agent replied.
    Ended(FinishReason),
    /// The agent waits for these.
    Calls(Vec<ToolCall>),
    /// We ended the answer; the agent is still at work.
    Cut(FinishReason),
}

impl Turn {
    pub(crate) fn new(session: &AgentSession) -> Self {
        let meter = Meter::new(session.spec.settings.profile().usage, &session.totals);
        Self {
            reader: EventReader::new(meter),
            permissions: Permissions::default(),
            calls: Calls::default(),
            only_tool: None,
            refusal: None,
            results_unheard: false,
            said_before_results: None,
        }
    }

    pub(crate) fn prompt(&mut self, session: &mut AgentSession, blocks: Vec<ContentBlock>) -> u64 {
        self.reader.begin_response();
        session.notices.drain(..).for_each(|notice| self.reader.notice(notice));
        session.prompt(blocks)
    }

    /// Whether the agent waits for these results, and would pass them on whole.
    pub(crate) fn can_resume(&self, session: &AgentSession, results: &[&ToolResult]) -> bool {
        self.calls.can_resolve(results, &session.spec.settings.profile().tools)
    }

    /// Hands the agent the results that it waits for. False if they must go by transcript.
    pub(crate) fn resume(&mut self, session: &mut AgentSession, results: &[&ToolResult]) -> bool {
        self.reader.begin_response();
        session.notices.drain(..).for_each(|notice| self.reader.notice(notice));
        // The agent's reports that they are done are still to come.
        let announced = &mut self.reader.announced_calls;
        announced.drain(..results.len().min(announced.len()));
        self.results_unheard = true;
        self.said_before_results = Some(self.reader.pieces_said);
        self.calls.resolve(results, &session.spec.settings.profile().tools)
    }

    pub(crate) fn usage(&self) -> Usage {
        self.reader.meter.total()
    }

    /// How full the context is, which is known before the turn has ended.
    pub(crate) fn context(&self) -> Usage {
        Usage { cost: None, ..self.reader.meter.context() }
    }

    /// Whether there has been text or activity since the prompt, or since the last tool results.
    pub(crate) fn has_output(&self, output: &Output) -> bool {
        match self.said_before_results {
            Some(said) => self.reader.pieces_said > said || output.has_activity(),
            None => self.reader.has_output,
        }
    }

    /// Runs until the agent replies or waits for the caller.
    pub(crate) async fn run(
        &mut self,
        session: &mut AgentSession,
        output: &mut Output,
        caller: &Caller<'_>,
    ) -> Result<Stop> {
        self.only_tool = caller.only_tool.map(Into::into);
        output.expect_tags(session.transcript_suffix.clone())?;
        let stop = self.listen(session, output, caller).await;
        let stop = stop.and_then(|stop| output.flush_tags().map(|()| stop));
        let told = self.reader.activities.release().try_for_each(|event| output.publish(event));
        match stop {
            Ok(stop) => told.map(|()| stop),
            Err(Halt::Cut(reason)) => told.map(|()| Stop::Cut(reason)),
            Err(Halt::Failed(error)) => Err(error),
        }
    }

    async fn listen(
        &mut self,
        session: &mut AgentSession,
        output: &mut Output,
        caller: &Caller<'_>,
    ) -> Result<Stop, Halt> {
        let settings = caller.settings;
        let session_id = session.shown_id().to_owned();
        let asker = Asker {
            session_id: &session_id,
            session_name: caller.session_name,
            agent: session.agent.clone(),
        };
        session.link.cancel_deadline = settings.call.deadlines.cancel;
        let mut cancelled = pin!(caller.cancel.cancelled());
        let mut silence = pin!(sleep(settings.call.deadlines.silence));
        let (mut last_heard, mut is_in_grace) = (Instant::now(), false);
        self.reader.command_output = caller.is_command.then(String::new);
        let mut retries = RetryWatch::new(settings);
        let mut gathering = self.patience(settings);
        loop {
            self.pass_on(session, output)?;
            let cancelling = session.link.cancel_sent;
            let resources = session.link.resources();
            tokio::select! {
                biased;
                () = &mut cancelled, if !cancelling => self.cancel(session, silence.as_mut(), settings),
                () = &mut silence, if cancelling || !self.permissions.is_busy() => {
                    let left = settings.call.deadlines.silence.saturating_sub(last_heard.elapsed());
                    let is_due = cancelling || left.is_zero();
                    if is_due && is_in_grace {
                        return Err(overdue(session, settings).into());
                    }
                    let wait = if is_due { grace_after(silence.deadline().elapsed()) } else { left };
                    is_in_grace = is_due;
                    silence.set(sleep(wait));
                    continue;
                }
                outcome = self.permissions.answer_next(settings, &asker), if self.permissions.is_busy() => match outcome {
                    Outcome::Allowed => {}
                    Outcome::CancelTurn => self.cancel(session, silence.as_mut(), settings),
                    Outcome::Refused(refusal) => self.refused(refusal, settings)?,
                },
                () = moment(self.reader.activities.release_at) => {
                    self.reader.release_activity();
                    continue;
                }
                line = next_line(&mut session.stderr), if !cancelling => {
                    retries.observe_stderr(&line, &session_id)?;
                    self.read_stderr(&line, session);
                    continue;
                }
                inbound = resources.inbox.next() => {
                    let Some(inbound) = inbound else {
                        return Err(session.agent.exit_error(settings).await.into());
                    };
                    if let Some(reply) = self.read_batch(inbound, session, output, &mut retries)? {
                        return self.end(reply, session, output, caller).await;
                    }
                }
                held = next_call(&mut resources.endpoint), if !cancelling => self.hold(held, caller),
                () = pause(gathering.unwrap_or_default()), if gathering.is_some() && !cancelling => {
                    return Ok(Stop::Calls(self.calls.tell()));
                }
            }
            last_heard = Instant::now();
            is_in_grace &= session.link.cancel_sent;
            gathering = self.patience(settings);
        }
    }

    /// How long to wait for more before the caller is told of the calls; None if that is not due.
    fn patience(&mut self, settings: &Settings) -> Option<Duration> {
        self.calls.untold.retain(|held| !held.result.is_closed());
        let is_due = !self.calls.untold.is_empty() && !self.permissions.is_busy();
        let announced = self.reader.announced_calls.len();
        is_due.then(|| self.calls.patience(announced, &settings.profile().tools))
    }

    fn cancel(
        &mut self,
        session: &mut AgentSession,
        mut timer: std::pin::Pin<&mut Sleep>,
        settings: &Settings,
    ) {
        session.link.cancel();
        self.permissions.cancel_all();
        self.calls = Calls::default();
        timer.set(sleep(settings.call.deadlines.cancel));
    }

    fn refused(&mut self, refusal: Refusal, settings: &Settings) -> Result<()> {
        if settings.call.fail_on_refusal || refusal.goes_against_the_caller() {
            return Err(refusal.error(settings));
        }
        self.reader.notice(refusal.describe(settings));
        self.refusal = Some((refusal, self.reader.pieces_said));
        Ok(())
    }

    fn hold(&mut self, held: HeldCall, caller: &Caller<'_>) {
        match caller.only_tool.filter(|only| *only != held.call.name) {
            Some(only) => {
                let refusal = format!("Only the tool {only} may be called now.");
                let _ = held.result.send(ToolResult::error(held.call.id, refusal));
            }
            None => self.calls.untold.push(held),
        }
    }
}

async fn next_line(stderr: &mut Option<broadcast::Receiver<String>>) -> String {
    while let Some(lines) = stderr {
        match lines.recv().await {
            Ok(line) => return line,
            Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => break,
        }
    }
    std::future::pending().await
}

/// Tokio's timers round up to the next millisecond, even those of no length.
async fn pause(length: Duration) {
    if !length.is_zero() {
        sleep(length).await;
    }
}

async fn moment(at: Option<Instant>) {
    match at {
        Some(at) => sleep_until(at).await,
        None => std::future::pending().await,
    }
}

async fn next_call(endpoint: &mut Option<Endpoint>) -> HeldCall {
    if let Some(endpoint) = endpoint
        && let Some(held) = endpoint.calls.recv().await
    {
        return held;
    }
    std::future::pending().await
}

fn overdue(session: &mut AgentSession, settings: &Settings) -> Error {
    let deadlines = settings.call.deadlines;
    if !session.link.cancel_sent {
        return settings.timed_out("silence", deadlines.silence, "send anything");
    }
    session.agent.retire("it ignored a cancel");
    session.link.prompt = None;
    settings.timed_out("cancel", deadlines.cancel, "stop its cancelled turn")
}
