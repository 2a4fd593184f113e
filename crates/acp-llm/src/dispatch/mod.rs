//! The steps that every call goes through. Each takes values and returns what it made.
//!
//! 1. [`job`] joins the request with the settings, and with what a named session remembers.
//! 2. [`acquire`] gets the session that knows the most of the conversation.
//! 3. [`brief`] configures it, and sends it what it has not seen.
//! 4. [`answer`] runs the turn, and asks for a correction where the answer is not as required.
//! 5. [`finish`] stores the conversation, and keeps the session for the next call.
//!
//! [`attempt`] runs steps 2 to 4, and again where [`retry`] allows it.

mod acquire;
mod answer;
mod attempt;
mod brief;
mod context;
mod finish;
mod job;
mod persistence;
mod removal;
mod retry;
mod span;
mod store;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, Span};

use self::acquire::{Acquired, Sessions};
use self::context::Context;
pub(crate) use self::persistence::SessionName;
pub use self::removal::Removal;
pub use self::store::{SessionStore, StoredSession};
use crate::agent::Progress;
use crate::config::Settings;
use crate::output::{Output, queue};
use crate::pool::Pool;
use crate::types::{AgentInfo, Request, Response, Result, Role};
use crate::util::offload;

/// Whom a call goes to.
pub(crate) struct Dispatcher {
    pub settings: Arc<Settings>,
    pub pool: Pool,
    pub name: Option<SessionName>,
}

impl Dispatcher {
    /// Dropping the future cancels the turn.
    pub(crate) async fn generate(self, request: Request) -> Result<Response> {
        let context = Context::new(self, Progress::default()).with_deadline(&request);
        let span = span::begin(&context.settings, &request);
        let mut output = Output::new(context.settings.clone(), None);
        let call = async move { respond(&context, span, request, &mut output).await };
        match AbortOnDropHandle::new(offload::spawn(call)).await {
            Ok(answer) => answer,
            Err(stop) if stop.is_panic() => std::panic::resume_unwind(stop.into_panic()),
            Err(_) => Err(queue::stopped_error()),
        }
    }

    /// The turn's events, which end with the response or the error, and the means to cancel it.
    pub(crate) fn stream(self, request: Request) -> (queue::Receiver, CancellationToken) {
        let (sender, receiver) = queue::channel();
        let context = Context::new(self, Progress::new(sender.notifier())).with_deadline(&request);
        let (cancel, span) = (context.cancel.clone(), span::begin(&context.settings, &request));
        offload::spawn(async move {
            let mut output = Output::new(context.settings.clone(), Some(sender));
            let answer = respond(&context, span, request, &mut output).await;
            output.close(answer);
        });
        (receiver, cancel)
    }

    /// Opens and sets up the session that `request` would get, without prompting it.
    pub(crate) async fn prepare(
        self,
        mut request: Request,
        await_commands: bool,
    ) -> Result<AgentInfo> {
        let system = request.messages.iter().take_while(|it| it.role == Role::System).count();
        request.messages.truncate(system);
        let context = Context::new(self, Progress::default());
        context.bounded(Box::pin(prepare(&context, request, await_commands))).await
    }
}

async fn respond(
    context: &Context,
    span: Span,
    request: Request,
    output: &mut Output,
) -> Result<Response> {
    let _storing = context.name.as_ref().and_then(|_| context.pool.delay_close());
    let mut answer = match run(context, request, output).instrument(span.clone()).await {
        Ok(()) => Ok(output.take_response()),
        Err(error) => Err(error.with_partial(output.take_partial())),
    };
    if let Some(fault) = context.settings.process.recorder.as_ref().and_then(|it| it.take_fault()) {
        context.progress.tell(fault.clone());
        answer.iter_mut().for_each(|response| response.notices.push(fault.clone()));
    }
    span::end(&span, &answer);
    answer
}

async fn run(context: &Context, request: Request, output: &mut Output) -> Result<()> {
    output.expect(&request)?;
    if request.discard_text && context.name.is_none() {
        output.discard_text();
    }
    let Some((job, mut stored)) =
        context.unless_cancelled(job::to_answer(context, request)).await?
    else {
        output.end_unsent();
        return Ok(());
    };
    match attempt::with_retries(context, &job, &mut stored, output).await {
        Ok(Some(answered)) => finish::answered(context, job, stored, answered, output).await,
        Ok(None) => {
            output.end_unsent();
            Ok(())
        }
        Err(error) => Err(finish::failed(context, job, stored, error, output).await),
    }
}

async fn prepare(context: &Context, request: Request, await_commands: bool) -> Result<AgentInfo> {
    let (job, stored) = job::resolve(context, request).await?;
    let Acquired { mut lease, known, .. } =
        acquire::session(context, &job, stored.as_ref(), Sessions::Any).await?;
    if await_commands {
        lease.session.await_commands().await;
    }
    // A waiting turn is left alone; the change comes with the next prompt.
    let configured = match lease.waiting {
        None => lease.session.configure(&context.settings, &job.tuning).await,
        Some(_) => Ok(()),
    };
    let info = lease.session.info();
    acquire::put_back(context, &job, lease, known);
    configured?;
    context.pool.expect_more(&job.spec);
    if let Some(mut stored) = stored {
        stored.save_settings().await?;
    }
    Ok(info)
}
