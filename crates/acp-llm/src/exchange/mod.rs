//! The pipeline that every call goes through: find a session, tell it what it has not seen, run
//! the turn, and keep the session for the next call.

mod memory;

use std::sync::Arc;

use agent_client_protocol_schema::v1::ContentBlock;
use tokio_util::sync::CancellationToken;

use memory::Memory;
pub(crate) use memory::Name;

use crate::conversation::{self, Conversation, History, Prompt};
use crate::definition::{Definition, join};
use crate::output::{Output, queue};
use crate::pool::{Lease, closed_error};
use crate::process::StderrTail;
use crate::process::launch::Progress;
use crate::profile::LateText;
use crate::running::with_stderr;
use crate::session::{Origin, Session};
use crate::settings::{Settings, Tuning};
use crate::turn::{Caller, Stop, Turn};
use crate::{
    AgentInfo, Continuity, Error, ErrorKind, Event, FinishReason, Pool, Request, Response, Result,
    ToolChoice, Usage,
};

/// How often an agent is shown what is wrong with its JSON and asked again.
const JSON_RETRIES: u8 = 2;

pub(crate) struct Exchange {
    settings: Arc<Settings>,
    pool: Pool,
    name: Option<Name>,
    cancel: CancellationToken,
    output: Output,
    progress: Progress,
    stderr: Option<StderrTail>,
    /// Whether anything may have reached the agent.
    delivered: bool,
}

/// A request, joined with the client's settings and with what a named session remembers.
struct Call {
    request: Request,
    tuning: Tuning,
    definition: Arc<Definition>,
    memory: Option<Memory>,
}

impl Exchange {
    pub(crate) fn new(
        settings: Arc<Settings>,
        pool: Pool,
        name: Option<Name>,
        cancel: CancellationToken,
        events: Option<queue::Sender>,
    ) -> Self {
        let progress =
            events.as_ref().map(|events| Progress::new(events.notifier())).unwrap_or_default();
        let output = Output::new(events);
        Self { settings, pool, name, cancel, output, progress, stderr: None, delivered: false }
    }

    /// Dropping the future cancels the turn.
    pub(crate) async fn answer(&mut self, request: Request) -> Result<Response> {
        let limit = request.timeout.unwrap_or(self.settings.deadlines.turn);
        let closed = self.pool.closed().clone();
        let answer = tokio::time::timeout(limit, self.run(request));
        let error = match closed.run_until_cancelled(answer).await {
            Some(Ok(Ok(()))) => return Ok(self.output.take_response()),
            Some(Ok(Err(_))) | None if closed.is_cancelled() => closed_error(),
            Some(Ok(Err(error))) => error,
            Some(Err(_)) | None => self.settings.timed_out("turn", limit, "finish"),
        };
        let error = with_stderr(error, self.stderr.as_ref(), &self.settings);
        Err(error.after_prompt(self.delivered).with_partial(self.output.take_partial()))
    }

    /// Sends the events to the queue, and ends it with the response or the error.
    pub(crate) async fn stream(mut self, request: Request) {
        let answer = self.answer(request).await;
        if let Some(events) = &self.output.events {
            events.end(answer.map(|response| Event::Finished(Box::new(response))));
        }
    }

    /// Opens and sets up the session that `request` would get, without prompting it.
    pub(crate) async fn prepare(
        mut self,
        request: Request,
        await_commands: bool,
    ) -> Result<AgentInfo> {
        let closed = self.pool.closed().clone();
        let prepare = async {
            let mut call = self.call(request).await?;
            let mut history = History::default();
            let earlier = call.memory.as_ref().map_or(&[][..], Memory::messages);
            history.add(earlier);
            let (mut lease, knows) = self.lease(&call, &history, !earlier.is_empty()).await?;
            if await_commands {
                lease.session.await_commands().await;
            }
            // A waiting turn is left alone; the change comes with the next prompt.
            if lease.waiting.is_none() {
                lease.session.tune(&self.settings, &call.tuning).await?;
            }
            let info = lease.session.info();
            let knows = matches!(knows, Continuity::Reused | Continuity::Resumed);
            if let Some(memory) = &mut call.memory {
                memory.save_settings().await?;
            }
            let owner = call.memory.as_ref().map(|memory| (memory.name(), lease.session.id()));
            let history = knows.then(|| history.digest(owner));
            self.pool.expect_more(&call.definition);
            self.pool.keep(lease, history);
            Ok(info)
        };
        closed.run_until_cancelled(prepare).await.unwrap_or_else(|| Err(closed_error()))
    }

    async fn call(&mut self, mut request: Request) -> Result<Call> {
        conversation::check_tools(&request)?;
        let mut system = self.settings.system.clone();
        system.append = join(system.append, conversation::take_system(&mut request.messages)?);
        let mut tuning = std::mem::take(&mut request.tuning).or(&self.settings.tuning);
        let mut tools = std::mem::take(&mut request.tools);
        if request.tool_choice == ToolChoice::None {
            tools.clear();
        }
        let mut memory = match &self.name {
            Some(name) => Some(Memory::open(name, &self.progress).await?),
            None => None,
        };
        if let Some(memory) = &mut memory {
            memory.reconcile(&self.settings, &mut system, &mut tuning);
        }
        let is_stored = memory.is_some() && self.settings.workspace.is_some();
        let definition = Definition::new(&self.settings, system, tools, &tuning, is_stored);
        if let Some(memory) = &mut memory {
            memory.adopt(&self.pool, &definition, &self.progress).await?;
        }
        Ok(Call { request, tuning, definition, memory })
    }

    async fn run(&mut self, request: Request) -> Result<()> {
        self.output.expect(&request)?;
        let cancel = self.cancel.clone();
        let Some(call) = cancel.run_until_cancelled(self.call(request)).await else {
            return self.cancelled_unsent();
        };
        let mut call = call?;
        let mut messages =
            call.memory.as_ref().map_or(Vec::new(), |memory| memory.messages().to_vec());
        if call.memory.is_some() && call.request.messages.is_empty() {
            Conversation::new(&[])?;
        }
        messages.append(&mut call.request.messages);
        let conversation = Conversation::new(&messages)?;
        let mut history = History::default();
        history.add(conversation.earlier);

        let mut may_retry = true;
        let (lease, is_intact) = loop {
            let Some(ready) =
                cancel.run_until_cancelled(self.ready(&call, &conversation, &history)).await
            else {
                return self.cancelled_unsent();
            };
            let (mut lease, blocks) = ready?;
            if let Some(memory) = &mut call.memory {
                memory.begin_turn().await?;
            }
            let mut turn =
                lease.waiting.take().unwrap_or_else(|| Box::new(Turn::new(&lease.session)));
            let prompt = blocks.map(|blocks| turn.prompt(&mut lease.session, blocks));
            self.delivered = true;
            let error = match self.converse(&mut lease.session, &mut turn, &call).await {
                Ok(is_intact) => {
                    lease.waiting = lease.session.link.prompt.map(|_| turn);
                    break (lease, is_intact);
                }
                Err(error) => error,
            };
            let agent = &lease.session.agent;
            // Only a prompt that cannot have been acted on is sent again.
            let is_harmless = match error.kind() {
                ErrorKind::AgentExited => {
                    prompt.is_some_and(|id| !agent.connection.may_have_read(id))
                }
                ErrorKind::LoginNeeded => !turn.has_output(),
                _ => false,
            };
            self.delivered = !is_harmless;
            let is_curable = error.kind() != ErrorKind::LoginNeeded
                || (may_retry && agent.authenticate(&self.settings).await);
            if !is_curable {
                agent.retire();
            }
            if !(is_harmless && is_curable && std::mem::take(&mut may_retry)) {
                return Err(error);
            }
        };

        let answer = self.output.message();
        history.add(conversation.new);
        history.add(std::slice::from_ref(&answer));
        // A continued answer is one message to the caller, and two to the session.
        let is_intact = is_intact && !conversation.new.is_empty();
        let session_id = lease.session.id();
        if let Some(memory) = &mut call.memory {
            messages.push(answer);
            let resumable = lease.waiting.is_none() && call.definition.named;
            memory.end_turn(messages, is_intact.then_some((session_id, resumable))).await?;
        }
        if is_intact {
            let owner = call.memory.as_ref().map(|memory| (memory.name(), session_id));
            let history = history.digest(owner);
            self.pool.keep(lease, Some(history));
        } else {
            drop(lease);
        }
        self.pool.replenish(&call.definition);
        Ok(())
    }

    fn cancelled_unsent(&mut self) -> Result<()> {
        self.output.response.finish_reason = FinishReason::Cancelled;
        Ok(())
    }

    /// The session that knows the most of `history`, and how it knows it.
    async fn lease(
        &mut self,
        call: &Call,
        history: &History,
        has_earlier: bool,
    ) -> Result<(Lease, Continuity)> {
        let (definition, memory) = (&call.definition, call.memory.as_ref());
        let owner =
            memory.and_then(|memory| Some((memory.name(), memory.agent_session()?.id.as_str())));
        if (owner.is_some() || (has_earlier && memory.is_none()))
            && let Some(lease) = self.pool.take(definition, history.digest(owner)).await
        {
            let is_just_adopted = memory.is_some_and(|memory| memory.just_adopted);
            return Ok((
                lease,
                if is_just_adopted { Continuity::Resumed } else { Continuity::Reused },
            ));
        }
        let mut why_not = String::new();
        if let Some(stored) =
            memory.and_then(Memory::agent_session).filter(|stored| stored.resumable)
        {
            match self
                .pool
                .open(definition, Origin::Stored(stored.id.clone()), &self.progress)
                .await
            {
                Ok(lease) => return Ok((lease, Continuity::Resumed)),
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::Agent | ErrorKind::Unsupported | ErrorKind::AgentExited
                    ) =>
                {
                    why_not = format!(" ({error})");
                }
                Err(error) => return Err(error),
            }
        }
        let lease = self.pool.blank(definition, &self.progress).await?;
        if let Some(notice) = memory.and_then(|memory| memory.rebuilding_notice(&why_not)) {
            self.output.publish(Event::Notice(notice))?;
        }
        Ok((lease, if has_earlier { Continuity::Transcript } else { Continuity::New }))
    }

    /// A session that is ready for the turn, and the prompt for it. There is no prompt if the
    /// session has taken the tool results that it was waiting for.
    async fn ready(
        &mut self,
        call: &Call,
        conversation: &Conversation<'_>,
        history: &History,
    ) -> Result<(Lease, Option<Vec<ContentBlock>>)> {
        let (mut lease, mut continuity) =
            self.lease(call, history, !conversation.earlier.is_empty()).await?;
        let resumed = lease.waiting.as_mut().map(|turn| {
            conversation.brings_only_results()
                && lease.session.tuning == call.tuning
                && turn.resume(&lease.session, &conversation.results())
        });
        if resumed == Some(false) {
            drop(lease);
            lease = self.pool.blank(&call.definition, &self.progress).await?;
            continuity = Continuity::Transcript;
        }
        let session = &mut lease.session;
        self.stderr = session.agent.stderr().cloned();
        let mut blocks = None;
        if resumed != Some(true) {
            session.tune(&self.settings, &call.tuning).await?;
            if let Some(command) = &call.request.command {
                session.check_command(&self.settings, command).await?;
            }
            blocks = Some(self.prompt(session, call, conversation, continuity)?);
        }
        let response = &mut self.output.response;
        (response.continuity, response.session_id) = (continuity, Some(session.id().into()));
        Ok((lease, blocks))
    }

    fn prompt(
        &self,
        session: &Session,
        call: &Call,
        conversation: &Conversation<'_>,
        continuity: Continuity,
    ) -> Result<Vec<ContentBlock>> {
        if call.request.command.is_some() {
            return Ok(conversation.new.iter().map(|message| message.text().into()).collect());
        }
        Prompt::write(&self.settings, session.agent.info.capabilities, |prompt| {
            if matches!(continuity, Continuity::New | Continuity::Transcript) {
                call.definition.system_by_prompt().iter().for_each(|text| prompt.system(text));
                prompt.earlier(conversation.earlier)?;
            }
            prompt.new_messages(conversation.new)?;
            prompt.demands(conversation, &call.request);
            Ok(())
        })
    }

    /// Runs the turn, asking again where the answer is not what was required. Tells whether the
    /// session has seen exactly what the caller has.
    async fn converse(
        &mut self,
        session: &mut Session,
        turn: &mut Turn,
        call: &Call,
    ) -> Result<bool> {
        let (settings, request) = (&*self.settings, &call.request);
        let caller = Caller {
            settings,
            cancel: &self.cancel,
            only_tool: request.tool_choice.named(),
            expects_late_text: settings.profile.late_text == LateText::Sometimes
                || self.pool.expects_late_text(&call.definition),
            is_command: request.command.is_some(),
        };
        let output = &mut self.output;
        let mut retries = 0;
        loop {
            let stop = turn.run(session, output, &caller).await;
            output.response.model =
                session.options.model().or_else(|| call.definition.model_at_launch());
            output.response.usage =
                if session.link.prompt.is_none() { turn.usage() } else { Usage::default() };
            let (reason, was_cut) = match stop? {
                Stop::Calls(calls) => return output.end_with_calls(calls).map(|()| retries == 0),
                Stop::Ended(reason) => (reason, false),
                Stop::Cut(reason) => (reason, true),
            };
            let Some(shortfall) = output.end(reason)? else {
                // A slash command may have changed the session in any way, unless it is named and
                // so has no other history than the agent's.
                let is_plain_talk = request.command.is_none() || call.memory.is_some();
                let is_whole = !was_cut && output.response.finish_reason != FinishReason::Cancelled;
                return Ok(is_whole && retries == 0 && is_plain_talk);
            };
            let limit = if request.tool_choice.is_forced() { 1 } else { JSON_RETRIES };
            if retries == limit || !output.can_retry() {
                let message =
                    format!("{} did not give what was required: {shortfall}", settings.agent);
                return Err(Error::new(ErrorKind::InvalidOutput, message));
            }
            retries += 1;
            output.expect(request)?;
            let again = Prompt::write(settings, session.agent.info.capabilities, |prompt| {
                prompt.again(&shortfall, request);
                Ok(())
            })?;
            turn.prompt(session, again);
        }
    }
}
