//! Joins a request with the client's settings, and with what a named session remembers.

use std::sync::Arc;

use super::context::Context;
use super::persistence::LockedSession;
use crate::config::Forbidden;
use crate::conversation::{
    Conversation, History, check_tools, keep_additions, nothing_to_ask, take_system,
};
use crate::session::SessionSpec;
use crate::types::{Error, Message, Request, Result, Role, ToolChoice, Tuning, join_paragraphs};
use crate::util::offload;

/// All that one call is to do.
pub(super) struct Job {
    /// What the answer must be like. Its messages and tools have moved to the fields below.
    pub request: Request,
    pub conversation: Conversation,
    /// The digest of the conversation up to its last answer.
    pub history: History,
    pub tuning: Tuning,
    pub spec: Arc<SessionSpec>,
    /// About how many bytes the messages and tools hold.
    pub size: usize,
}

/// Refuses what is wrong with a request in any conversation.
pub(super) fn check(request: &Request) -> Result<()> {
    check_command(request)?;
    check_tools(request)
}

/// The job of a request that is to be answered.
pub(super) async fn to_answer(
    context: &Context,
    request: Request,
    stored: &mut Option<LockedSession>,
) -> Result<Job> {
    if request.messages.iter().all(|message| message.role == Role::System) {
        return Err(nothing_to_ask());
    }
    let job = resolve(context, request, stored).await?;
    offload::sized(job.size, || job.conversation.check())?;
    Ok(job)
}

pub(super) async fn resolve(
    context: &Context,
    mut request: Request,
    stored: &mut Option<LockedSession>,
) -> Result<Job> {
    let settings = &context.settings;
    if let Some(stored) = stored.as_ref().filter(|_| request.whole_history) {
        keep_additions(stored.messages(), &mut request.messages);
    }
    let mut size = request.size();
    let mut system = settings.call.system.clone();
    system.append = join_paragraphs(system.append, take_system(&mut request.messages)?);
    system.fill_from(&context.inherited);
    let fallback = context.fallback.as_ref().map(|it| it.label.clone());
    let mut tuning = context.choices.of(fallback.as_ref()).or(&settings.call.tuning);
    let mut tools = std::mem::take(&mut request.tools);
    if request.tool_choice == ToolChoice::None {
        tools.clear();
    }
    if let Some(stored) = stored {
        stored.reconcile(settings, (context.first.agent(), fallback), &mut system, &mut tuning);
    }
    // A request's own choices are for that request, and are not remembered.
    let mut tuning = request.tuning().or(&tuning);
    tuning.is_effort_optional = context.fallback.is_some();
    let is_named = stored.is_some() && settings.workspace().is_some();
    let forbidden = Forbidden::read(settings)?;
    let spec = offload::sized(size, || {
        SessionSpec::new(settings, system, tools, &tuning, is_named, forbidden)
    });
    if let Some(stored) = stored {
        stored.adopt(&context.pool, &spec, &context.progress).await?;
    }
    let remembered = stored.as_ref().map_or(&[][..], LockedSession::messages);
    size += remembered.iter().map(Message::size).sum::<usize>();
    let (conversation, history) = offload::sized(size, || {
        let messages = remembered.iter().cloned().chain(request.messages.drain(..));
        let (conversation, mut history) =
            (Conversation::new(messages.collect()), History::default());
        history.add(conversation.earlier());
        (conversation, history)
    });
    Ok(Job { request, conversation, history, tuning, spec, size })
}

/// The policy judges a command by its name, and a request that came as data could name another.
fn check_command(request: &Request) -> Result<()> {
    let Some(name) = &request.command else { return Ok(()) };
    let mut asked = request.messages.iter().filter(|message| message.role != Role::System);
    let line = asked.next().map(Message::text).unwrap_or_default();
    let rest = line.strip_prefix('/').and_then(|line| line.strip_prefix(name));
    if asked.next().is_none() && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' ')) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the command {name:?} needs one message, which begins with \"/{name}\""
    )))
}
