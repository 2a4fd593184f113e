//! The steps that every call goes through. Each takes values and returns what it made.
//!
//! 1. [`job`] joins the request with the settings, and with what a named session remembers.
//! 2. [`acquire`] gets the session that knows the most of the conversation, with [`live`] and
//!    [`results`].
//! 3. [`brief`] configures it, and sends it what it has not seen.
//! 4. [`answer`] runs the turn, and asks for a correction where the answer is not as required.
//! 5. [`finish`] stores the conversation, and keeps the session for the next call.
//!
//! [`attempt`] runs steps 2 to 4, and again where [`retry`] allows it. Where a client has fallbacks,
//! [`route`] runs all five for one agent after another, and [`waiting`] repeats that after a reset.

mod acquire;
mod answer;
mod apart;
mod attempt;
mod brief;
mod context;
mod finish;
mod fork;
mod job;
mod journal;
mod live;
mod persistence;
mod removal;
mod results;
mod retry;
mod route;
mod span;
mod store;
mod waiting;

use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, Span};

use self::acquire::{Acquired, Sessions};
use self::context::Context;
use self::job::Job;
use self::persistence::LockedSession;
pub(crate) use self::persistence::{Choices, SessionName};
pub use self::removal::Removal;
pub(crate) use self::route::Fallback;
pub use self::store::{SessionStore, StoredSession};
use crate::account::{Account, Admission};
use crate::agent::{Progress, RunningAgent};
use crate::config::Settings;
use crate::conversation::{brings_history, count_system, ends_with_results};
use crate::output::{Output, queue};
use crate::pool::Pool;
use crate::types::{AgentInfo, Request, Response, Result};
use crate::util::offload;

/// Whom a call goes to.
pub(crate) struct Dispatcher {
    pub settings: Arc<Settings>,
    pub account: Arc<Account>,
    pub fallbacks: Arc<[Arc<Fallback>]>,
    pub pool: Pool,
    pub name: Option<SessionName>,
}

// None of these is an `async fn`, or every crate that awaits one would compile all the steps again.
impl Dispatcher {
    /// The turn begins at once. Dropping the future cancels it.
    pub(crate) fn generate(self, request: Request) -> impl Future<Output = Result<Response>> {
        let context = Context::new(self, Progress::default()).with_deadline(&request);
        let span = span::begin(&context.settings, &request);
        let mut output = Output::new(context.settings.clone(), None);
        let call = async move { respond(&context, span, request, &mut output).await };
        AbortOnDropHandle::new(offload::spawn(call)).map(|ended| match ended {
            Ok(answer) => answer,
            Err(stop) if stop.is_panic() => std::panic::resume_unwind(stop.into_panic()),
            Err(_) => Err(queue::stopped_error()),
        })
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
    pub(crate) fn prepare(
        self,
        mut request: Request,
        await_commands: bool,
    ) -> BoxFuture<'static, Result<AgentInfo>> {
        request.messages.truncate(count_system(&request.messages));
        let mut context = Context::new(self, Progress::default());
        Box::pin(async move {
            if let Some(at) = route::moved_to(&context, &request).await {
                context = context.via(&context.fallbacks[at]);
            }
            Ok(context.bounded(prepare(&context, request, await_commands)).await?.0)
        })
    }

    /// Asks the agent for its quota. Some agents need an open session to read it.
    pub(crate) fn refresh_quota(self) -> BoxFuture<'static, Result<()>> {
        let context = Context::new(self, Progress::default());
        Box::pin(async move {
            let refresh = async {
                let (_, agent) = prepare(&context, Request::default(), false).await?;
                context.account.refresh(&agent, &context.settings).await
            };
            context.bounded(refresh).await
        })
    }
}

async fn respond(
    context: &Context,
    span: Span,
    request: Request,
    output: &mut Output,
) -> Result<Response> {
    let _storing = context.name.as_ref().and_then(|_| context.pool.delay_close());
    // Pinned, so that the span's wrapper holds no copy of it.
    let ended = pin!(route_and_run(context, request, output)).instrument(span.clone()).await;
    let mut answer = match ended {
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

async fn route_and_run(context: &Context, mut request: Request, output: &mut Output) -> Result<()> {
    // Another conversation neither waits for the session nor follows it to a fallback.
    let apart = match &context.name {
        Some(name) if request.whole_history && brings_history(&request.messages) => {
            apart::if_needed(context, &name.stored()?, &mut request, output)?
        }
        _ => None,
    };
    let context = apart.as_deref().unwrap_or(context);
    if context.fallbacks.is_empty() && context.settings.call.wait.is_none() {
        let admission = admit(context, &request)?;
        return run(context, request, admission, output).await;
    }
    Box::pin(waiting::until_answered(context, &request, output)).await
}

/// None for a named session, whose model may be a remembered one.
fn admit(context: &Context, request: &Request) -> Result<Option<Admission>> {
    let Context { settings, account, fallback, name, .. } = context;
    let asked = request.get_model().filter(|_| fallback.is_none());
    let model = asked.or(settings.call.tuning.model.as_deref());
    let admit = || account.admit(settings, model, ends_with_results(&request.messages));
    name.is_none().then(admit).transpose()
}

async fn run(
    context: &Context,
    mut request: Request,
    admission: Option<Admission>,
    output: &mut Output,
) -> Result<()> {
    output.expect(&request)?;
    job::check(&request)?;
    let (mut stored, mut apart) = (None, None);
    if let Some(name) = &context.name {
        let open = LockedSession::open(name, &context.pool, &context.progress);
        let Some(locked) = context.unless_cancelled(open).await? else {
            output.end_unsent();
            return Ok(());
        };
        // Another turn may have come first.
        apart = apart::if_needed(context, locked.stored(), &mut request, output)?;
        stored = apart.is_none().then_some(locked);
    }
    let context = apart.as_deref().unwrap_or(context);
    if request.discard_text && context.name.is_none() {
        output.discard_text();
    }
    if context.name.is_some() {
        output.store_narration();
    }
    let job = job::to_answer(context, request, &mut stored);
    // Only a session that is to be taken over has anything to wait for here.
    let adopts = context.name.as_ref().is_some_and(|name| name.adopt.is_some());
    let Some(job) = (if adopts { context.unless_cancelled(job).await? } else { Some(job.await?) })
    else {
        output.end_unsent();
        return Ok(());
    };
    let admission = match admission {
        Some(admission) => admission,
        None => admit_named(context, &job, &mut stored).await?,
    };
    match attempt::with_retries(context, &job, admission, &mut stored, output).await {
        Ok(Some(answered)) => finish::answered(context, job, stored, answered, output).await,
        Ok(None) => {
            output.end_unsent();
            Ok(())
        }
        Err(error) => Err(finish::failed(context, job, stored, error, output).await),
    }
}

async fn admit_named(
    context: &Context,
    job: &Job,
    stored: &mut Option<LockedSession>,
) -> Result<Admission> {
    let continues_turn = ends_with_results(job.conversation.unanswered());
    let admission =
        context.account.admit(&context.settings, job.tuning.model.as_deref(), continues_turn);
    // No other agent could load the session that has just been taken over.
    if let Some(stored) = stored.as_mut().filter(|it| it.just_adopted && admission.is_err()) {
        stored.save_settings().await?;
    }
    admission
}

async fn prepare(
    context: &Context,
    request: Request,
    await_commands: bool,
) -> Result<(AgentInfo, Arc<RunningAgent>)> {
    job::check(&request)?;
    let mut stored = match &context.name {
        Some(name) => Some(LockedSession::open(name, &context.pool, &context.progress).await?),
        None => None,
    };
    let job = job::resolve(context, request, &mut stored).await?;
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
    let prepared = (lease.session.info(), lease.session.agent.clone());
    acquire::put_back(context, &job, lease, known);
    configured?;
    context.pool.expect_more(&job.spec);
    if let Some(mut stored) = stored {
        stored.save_settings().await?;
    }
    Ok(prepared)
}
