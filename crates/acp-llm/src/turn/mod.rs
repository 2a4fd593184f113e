//! One turn: from a prompt to its reply, pausing while the caller runs tools.

mod activities;
mod calls;
mod ending;
mod events;
mod model_call;
mod paragraphs;
mod permissions;
mod policy;
mod retries;
mod waiting;

use std::pin::pin;
use std::time::Duration;

use agent_client_protocol_schema::v1::ContentBlock;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::broadcast::{self};
use tokio::time::{Instant, Sleep, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use self::calls::Calls;
use self::events::{EventReader, Step};
use self::permissions::{Outcome, Permissions, Refusal};
use self::retries::RetryWatch;
pub(crate) use self::waiting::Waiting;
use crate::agent::{Inbound, PendingPermission, Reply, Speaker, classify};
use crate::config::Settings;
use crate::output::{Halt, Output};
use crate::session::{AgentSession, Divergence, Meter};
use crate::tool_server::{Endpoint, HeldCall};
use crate::types::{Error, FinishReason, Result, ToolCall, ToolResult, Usage};
use crate::util::{grace_after, offload};

pub(crate) struct Turn {
    reader: EventReader,
    permissions: Permissions,
    calls: Calls,
    /// The last refusal, and how much the agent had said by then.
    refusal: Option<(Refusal, usize)>,
    /// It has been handed tool results, and the agent has sent nothing since. An agent reports
    /// a call as done before it goes on, so it has not acted on them.
    pub results_unheard: bool,
}

/// What belongs to the call that is driving a turn, and not to the session.
pub(crate) struct Caller<'a> {
    pub settings: &'a Settings,
    pub cancel: &'a CancellationToken,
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
            refusal: None,
            results_unheard: false,
        }
    }

    pub(crate) fn prompt(&mut self, session: &mut AgentSession, blocks: Vec<ContentBlock>) -> u64 {
        self.reader.begin_response();
        session.notices.drain(..).for_each(|notice| self.reader.notice(notice));
        session.prompt(blocks)
    }

    /// Hands the agent the results that it waits for. False if they must go by transcript.
    pub(crate) fn resume(&mut self, session: &AgentSession, results: &[&ToolResult]) -> bool {
        self.reader.begin_response();
        // The agent's reports that they are done are still to come.
        let announced = &mut self.reader.announced_calls;
        announced.drain(..results.len().min(announced.len()));
        self.results_unheard = true;
        self.calls.resolve(results, &session.spec.settings.profile().tools)
    }

    pub(crate) fn usage(&self) -> Usage {
        self.reader.meter.total()
    }

    pub(crate) fn has_output(&self) -> bool {
        self.reader.has_output
    }

    /// Runs until the agent replies or waits for the caller.
    pub(crate) async fn run(
        &mut self,
        session: &mut AgentSession,
        output: &mut Output,
        caller: &Caller<'_>,
    ) -> Result<Stop> {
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
        let session_id = session.id().to_owned();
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
                outcome = self.permissions.answer_next(settings, &session_id), if self.permissions.is_busy() => match outcome {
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
        if settings.call.fail_on_refusal {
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

    /// Reads `first` and what is ready behind it. Returns the prompt's reply if it is among them.
    fn read_batch(
        &mut self,
        first: Inbound,
        session: &mut AgentSession,
        output: &mut Output,
        retries: &mut RetryWatch<'_>,
    ) -> Result<Option<Reply>, Halt> {
        let mut next = Some(first);
        // A bound, so that a flood cannot keep a cancel or a deadline waiting.
        for left in (0..256).rev() {
            let Some(inbound) = next else { break };
            retries.observe(&inbound)?;
            if is_answer_text(&inbound) && self.reader.command_output.is_none() {
                session.check_listing()?;
            }
            let reply = offload::sized(inbound.size(), || match self.read(inbound, session) {
                None => self.pass_on(session, output).map(|()| None),
                reply => Ok(reply),
            })?;
            if reply.is_some() {
                return Ok(reply);
            }
            next = if left > 0 { session.inbox().ready() } else { None };
        }
        Ok(None)
    }

    fn read(&mut self, inbound: Inbound, session: &mut AgentSession) -> Option<Reply> {
        self.results_unheard = false;
        match inbound {
            Inbound::Chunk(chunk) => self.reader.chunk(chunk, session),
            Inbound::Notification(message) => _ = self.reader.signals(&message, session),
            Inbound::Withdrawn(id) => self.permissions.withdraw(&id),
            Inbound::Update(update) => self.reader.update(*update, session),
            Inbound::Permission(question) => self.question(question, session),
            Inbound::Damaged => {
                let words = "it wrote a damaged message, so a part of its answer may be missing";
                self.reader
                    .steps
                    .push(Step::Fail(classify::from_words(&session.spec.settings, words.into())));
            }
            Inbound::Reply(id, reply) => {
                return session.link.prompt.take_if(|prompt| *prompt == id).map(|_| *reply);
            }
        }
        None
    }

    fn question(&mut self, question: Box<PendingPermission>, session: &AgentSession) {
        if session.link.cancel_sent || session.link.prompt.is_none() {
            return;
        }
        let mut call = question.params["toolCall"].clone();
        // Some agents ask with less than they have already said, and the paths must not be lost.
        if let Some(fields) = call.as_object_mut() {
            fields.retain(|_, it| *it != serde_json::json!([]) && *it != serde_json::json!({}));
        }
        let id_at = session.spec.settings.profile().permission_call_id.as_ref();
        if let Some(id) =
            id_at.and_then(|pointer| call.pointer(pointer)).filter(|id| id.is_string())
        {
            call = serde_json::json!({"toolCallId": id});
        }
        if session.spec.settings.profile().tools.never_asks {
            self.reader.take_for_activity(&call);
        }
        match self.reader.tool_call(call, session) {
            Some(activity) => {
                self.reader.release_activity();
                self.permissions.push(question, activity);
            }
            // The caller decides whether to run its own tools.
            None => _ = permissions::grant(*question, true),
        }
    }

    fn read_stderr(&mut self, line: &str, session: &mut AgentSession) {
        for remark in session.remarks_on_stderr(line) {
            self.reader.remark(remark, session);
        }
    }

    fn pass_on(&mut self, session: &mut AgentSession, output: &mut Output) -> Result<(), Halt> {
        self.reader.steps.drain(..).try_for_each(|step| match step {
            Step::Event(event) => output.emit(event),
            Step::Checkpoint => Ok(output.checkpoint()?),
            Step::Retry { has_output, was_at_limit } => {
                drop_attempt(session, output, has_output, was_at_limit)
            }
            Step::Cut(reason) => Err(Halt::Cut(reason)),
            Step::Fail(error) => Err(error.into()),
        })
    }
}

/// The agent has begun its model's call again.
fn drop_attempt(
    session: &mut AgentSession,
    output: &mut Output,
    has_output: bool,
    was_at_limit: bool,
) -> Result<(), Halt> {
    let settings = &session.spec.settings;
    // A model that sees its own failed attempt may go on from it, or may repeat it.
    let leaves_remains = has_output && settings.profile().text.keeps_failed_attempts;
    let fault = if leaves_remains && output.can_begin_again() {
        "it broke off"
    } else if output.rewind() {
        session.divergence =
            session.divergence.or(leaves_remains.then_some(Divergence::FailedAttempt));
        return Ok(());
    } else if was_at_limit {
        return Err(Halt::Cut(FinishReason::MaxTokens));
    } else {
        "it broke off and was begun again, after a part of it had been passed on"
    };
    Err(classify::interruption(settings, fault.into()).into())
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

fn is_answer_text(inbound: &Inbound) -> bool {
    matches!(inbound, Inbound::Chunk(it) if it.speaker == Speaker::Answer && !it.text.is_empty())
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
