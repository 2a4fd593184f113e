//! The pipeline that every call goes through: find a session, tell it what it has not seen, run
//! the turn, and keep the session for the next call.
//!
//! Large futures are pinned where they are made: a wrapper that took one by value would copy it.

mod converse;
mod persistence;
mod ready;
mod span;
mod store;

use std::pin::pin;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};

use self::converse::Answered;
use self::persistence::Memory;
pub(crate) use self::persistence::Name;
pub use self::store::{SessionStore, StoredSession};
use crate::agent::{Progress, StderrTail, with_stderr};
use crate::config::{Settings, Tuning};
use crate::conversation::{Conversation, History, check_tools, nothing_to_ask, take_system};
use crate::output::{Output, queue};
use crate::pool::Pool;
use crate::session::{SessionSpec, join};
use crate::types::{
    AgentInfo, Continuity, ErrorKind, Event, FinishReason, Message, Request, Response, Result,
    ToolChoice,
};

pub(crate) struct Exchange {
    settings: Arc<Settings>,
    pool: Pool,
    name: Option<Name>,
    cancel: CancellationToken,
    output: Output,
    progress: Progress,
    /// A stream runs in a task of its own, which would else have no parent span.
    caller_span: Span,
    stderr: Option<StderrTail>,
    /// Whether anything may have reached the agent.
    delivered: bool,
    /// The agent has lost a session, and so perhaps all that rest in the pool.
    needs_new_session: bool,
}

/// A request, joined with the client's settings and with what a named session remembers.
struct Call {
    request: Request,
    tuning: Tuning,
    spec: Arc<SessionSpec>,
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
        Self {
            settings,
            pool,
            name,
            cancel,
            output,
            progress,
            caller_span: Span::current(),
            stderr: None,
            delivered: false,
            needs_new_session: false,
        }
    }

    /// Dropping the future cancels the turn.
    pub(crate) async fn answer(&mut self, request: Request) -> Result<Response> {
        let span = self.caller_span.in_scope(|| span::begin(&self.settings.agent));
        let model = request.tuning.model.as_ref().or(self.settings.tuning.model.as_ref());
        span.record("gen_ai.request.model", model.map(String::as_str));
        let mut answer = pin!(self.answer_in_time(request)).instrument(span.clone()).await;
        if let Some(fault) = self.settings.recorder.as_ref().and_then(|it| it.take_fault()) {
            self.progress.tell(fault.clone());
            answer.iter_mut().for_each(|response| response.notices.push(fault.clone()));
        }
        span::end(&span, &answer);
        answer
    }

    async fn answer_in_time(&mut self, request: Request) -> Result<Response> {
        let limit = request.timeout.unwrap_or(self.settings.deadlines.turn);
        let _storing = self.name.as_ref().and_then(|_| self.pool.delay_close());
        let outcome = tokio::time::timeout(limit, pin!(self.run(request))).await;
        let error = match outcome {
            Ok(Ok(())) => return Ok(self.output.take_response()),
            Ok(Err(error)) => error,
            Err(_) => self.settings.timed_out("turn", limit, "finish"),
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
        let pool = self.pool.clone();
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
            let tuned = match lease.waiting {
                None => lease.session.configure(&self.settings, &call.tuning).await,
                Some(_) => Ok(()),
            };
            let info = lease.session.info();
            self.put_back(lease, &call, &history, knows);
            tuned?;
            self.pool.expect_more(&call.spec);
            if let Some(memory) = &mut call.memory {
                memory.save_settings().await?;
            }
            Ok(info)
        };
        pool.while_open(pin!(prepare)).await
    }

    async fn call(&mut self, mut request: Request) -> Result<Call> {
        check_tools(&request)?;
        let mut system = self.settings.system.clone();
        system.append = join(system.append, take_system(&mut request.messages)?);
        let set = self.name.as_ref().map(|name| name.tuning.clone()).unwrap_or_default();
        let mut tuning = set.or(&self.settings.tuning);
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
        // A request's own choices are for that request, and are not remembered.
        let tuning = std::mem::take(&mut request.tuning).or(&tuning);
        let is_stored = memory.is_some() && self.settings.workspace.is_some();
        let spec = SessionSpec::new(&self.settings, system, tools, &tuning, is_stored);
        if let Some(memory) = &mut memory {
            memory.adopt(&self.pool, &spec, &self.progress).await?;
        }
        Ok(Call { request, tuning, spec, memory })
    }

    async fn run(&mut self, request: Request) -> Result<()> {
        self.output.expect(&request)?;
        if request.discards_text && self.name.is_none() {
            self.output.discard_text();
        }
        let (cancel, pool) = (self.cancel.clone(), self.pool.clone());
        let call = cancel.run_until_cancelled(pool.while_open(pin!(self.call(request)))).await;
        let Some(call) = call else { return self.cancelled_unsent() };
        let mut call = call?;
        let mut messages =
            call.memory.as_ref().map_or(Vec::new(), |memory| memory.messages().to_vec());
        if call.request.messages.is_empty() {
            return Err(nothing_to_ask());
        }
        messages.append(&mut call.request.messages);
        let conversation = Conversation::new(&messages)?;
        let mut history = History::default();
        history.add(conversation.earlier);

        let delivery =
            pool.while_open(pin!(self.deliver(&mut call, &conversation, &history))).await;
        let Answered { lease, mut is_intact } = match delivery {
            Ok(Some(answered)) => answered,
            Ok(None) => return self.cancelled_unsent(),
            Err(error) => {
                // The caller cancelled the turn, however badly the agent took that.
                let is_cancelled = cancel.is_cancelled() || error.kind() == ErrorKind::Closed;
                if let Some(memory) =
                    call.memory.as_mut().filter(|_| self.delivered && is_cancelled)
                {
                    messages.push(Message { cancelled: true, ..self.output.message() });
                    memory.end_turn(messages, None).await?;
                }
                return Err(error);
            }
        };
        // A continued answer is one message to the caller, and two to the session.
        is_intact &= !conversation.new.is_empty();
        // A command goes without any transcript, and only a name asks for its effects to last.
        let knew_all =
            matches!(self.output.response.continuity, Continuity::Reused | Continuity::Resumed);
        is_intact &= call.request.command.is_none() || (call.memory.is_some() && knew_all);

        history.add(conversation.new);
        history.add_response(self.output.take_discarded(), &self.output.response);
        let session_id = lease.session.id();
        if let Some(memory) = &mut call.memory {
            messages.push(self.output.message());
            let resumable = lease.waiting.is_none() && call.spec.is_resumable();
            memory.end_turn(messages, is_intact.then_some((session_id, resumable))).await?;
        }
        let history =
            history.digest(call.memory.as_ref().map(|memory| (memory.name(), session_id)));
        if is_intact {
            self.pool.keep(lease, Some(history));
        } else {
            drop(lease);
        }
        self.pool.replenish(&call.spec, &call.tuning);
        Ok(())
    }

    fn cancelled_unsent(&mut self) -> Result<()> {
        self.output.response.finish_reason = FinishReason::Cancelled;
        Ok(())
    }
}
