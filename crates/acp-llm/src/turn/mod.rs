//! One turn: from a prompt to its reply, pausing while the caller runs tools.

mod activities;
mod calls;
mod ending;
mod events;
mod permissions;
mod policy;
mod retries;
mod waiting;

use std::pin::pin;
use std::time::Duration;

use agent_client_protocol_schema::v1::ContentBlock;
use tokio::time::{Instant, Sleep, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use self::calls::Calls;
use self::events::EventReader;
use self::permissions::{Outcome, Permissions, Refusal};
use self::retries::RetryWatch;
pub(crate) use self::waiting::Waiting;
use crate::agent::{Inbound, PendingPermission, Reply, classify};
use crate::config::Settings;
use crate::output::{Halt, Output};
use crate::session::{AgentSession, Meter};
use crate::tool_server::{Endpoint, HeldCall};
use crate::types::{Error, Event, FinishReason, Result, ToolCall, ToolResult, Usage};
use crate::util::offload;

pub(crate) struct Turn {
    reader: EventReader,
    permissions: Permissions,
    calls: Calls,
    /// The last refusal, and how much the agent had said by then.
    refusal: Option<(Refusal, usize)>,
    /// It has been handed tool results, and the agent has sent nothing since. An agent reports
    /// a call as done before it goes on, so it has not acted on them.
    pub results_unheard: bool,
    damage: Option<Error>,
}

/// What belongs to the call that is driving a turn, and not to the session.
pub(crate) struct Caller<'a> {
    pub settings: &'a Settings,
    pub cancel: &'a CancellationToken,
    /// The one tool that may be called.
    pub only_tool: Option<&'a str>,
    /// The agent is known or has been seen to write after its reply.
    pub expects_late_text: bool,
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
            damage: None,
        }
    }

    pub(crate) fn prompt(&mut self, session: &mut AgentSession, blocks: Vec<ContentBlock>) -> u64 {
        self.reader.begin_response();
        let notices = session.notices.drain(..).filter(|notice| !notice.trim().is_empty());
        self.reader.events.extend(notices.map(|notice| Event::Notice(notice.trim().into())));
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
        let stop = self.listen(session, output, caller).await;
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
        let mut last_heard = Instant::now();
        self.reader.command_output = caller.is_command.then(String::new);
        let mut retries = RetryWatch::new(session, settings);
        let mut gathering = self.patience(settings);
        loop {
            self.pass_on(output)?;
            let cancelling = session.link.cancel_sent;
            let resources = session.link.resources();
            tokio::select! {
                biased;
                () = &mut cancelled, if !cancelling => self.cancel(session, silence.as_mut(), settings),
                () = &mut silence, if cancelling || !self.permissions.is_busy() => {
                    let left = settings.call.deadlines.silence.saturating_sub(last_heard.elapsed());
                    if cancelling || left.is_zero() {
                        return Err(overdue(session, settings).into());
                    }
                    silence.set(sleep(left));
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
                inbound = resources.inbox.next() => {
                    let Some(inbound) = inbound else {
                        return Err(session.agent.exit_error(settings).await.into());
                    };
                    if let Some(reply) = self.read_batch(inbound, session, output, &mut retries)? {
                        return self.end(reply, session, output, caller).await;
                    }
                }
                error = retries.exceeded_on_stderr(), if !cancelling => return Err(error.into()),
                held = next_call(&mut resources.endpoint), if !cancelling => self.hold(held, caller),
                () = pause(gathering.unwrap_or_default()), if gathering.is_some() && !cancelling => {
                    return Ok(Stop::Calls(self.calls.tell()));
                }
            }
            last_heard = Instant::now();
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
        self.reader.events.push(Event::Notice(refusal.describe(settings)));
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
            let reply = offload::sized(inbound.size(), || match self.read(inbound, session) {
                None => self.pass_on(output).map(|()| None),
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
            Inbound::Chunk(chunk) => {
                self.reader.chunk(chunk, session.spec.settings.profile(), &mut session.banner);
            }
            Inbound::Update(update) => self.reader.update(*update, session),
            Inbound::Permission(question) => self.question(question, session),
            Inbound::Damaged => {
                let words = "it wrote a damaged message, so a part of its answer may be missing";
                self.damage = Some(classify::from_words(&session.spec.settings, words.into()));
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

    fn pass_on(&mut self, output: &mut Output) -> Result<(), Halt> {
        self.reader.events.drain(..).try_for_each(|event| output.emit(event))?;
        self.damage.take().map_or(Ok(()), |error| Err(error.into()))
    }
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
