//! Configures a session for a turn, and writes what it has not been told.

use std::cell::Cell;

use agent_client_protocol_schema::v1::ContentBlock;

use super::context::Context;
use super::job::Job;
use crate::account::{Admission, Models};
use crate::conversation::{Amendment, Prompt};
use crate::session::{AgentSession, RuleFiles, SystemRoutes};
use crate::types::{Continuity, Message, Part, Result, Role};
use crate::util::offload;

/// The prompt for a session that lacks the messages `unseen` before the new ones. An error leaves
/// the session unprompted.
pub(super) async fn prompt(
    context: &Context,
    job: &Job,
    admission: Admission,
    session: &mut AgentSession,
    continuity: Continuity,
    (amendments, unseen): (&[Amendment], &[Message]),
) -> Result<Vec<ContentBlock>> {
    let (settings, Job { conversation, request, .. }) = (&*context.settings, job);
    session.configure(settings, &job.tuning).await?;
    session.check_model_is_chosen(&job.tuning)?;
    let confirmed = session.options.model();
    let models = Models { asked: job.tuning.model.as_deref(), confirmed: confirmed.as_deref() };
    context.account.confirm(admission, &session.agent, settings, models).await?;
    if let Some(command) = &request.command {
        session.check_command(settings, command).await?;
        return Ok(conversation.unanswered().iter().map(|message| message.text().into()).collect());
    }
    session.check_attachments(conversation).await?;
    let mut rules = RuleFiles::default();
    if std::mem::take(&mut session.has_lost_rule_files) || !continuity.is_from_session() {
        rules = RuleFiles::read(settings)?;
        session.notices.append(&mut rules.notices);
    }
    let (spec, can) = (&session.spec, session.agent.info.capabilities);
    let suffix = Cell::new(String::new());
    let fill = |prompt: &mut Prompt<'_>| {
        suffix.set(prompt.suffix().into());
        if !continuity.is_from_session() {
            SystemRoutes::new(spec, can).by_prompt.iter().for_each(|text| prompt.system(text));
        }
        rules.texts.iter().for_each(|(name, text)| prompt.project_rules(name, text));
        prompt.amendments(amendments);
        prompt.earlier(unseen, context.name.is_some(), continuity.is_from_session())?;
        prompt.new_messages(conversation.unanswered())?;
        prompt.demands(conversation, request)
    };
    let mut blocks =
        offload::sized(job.size, move || Prompt::write(settings, can, spec.tools(), fill))?;
    session.defuse_mentions(&mut blocks).await;
    if !(unseen.is_empty() && amendments.is_empty()) {
        session.transcript_suffix = Some(suffix.take());
    }
    Ok(blocks)
}

/// The latest of `messages` that hold at most so many sixteenths of their size. They begin where the
/// user spoke, so that no tool result is parted from its call.
pub(super) fn latest(messages: &[Message], sixteenths: usize) -> &[Message] {
    if sixteenths == 16 {
        return messages;
    }
    let mut size: usize = messages.iter().map(Message::size).sum();
    let room = size / 16 * sixteenths;
    let start = messages.iter().position(|message| {
        let is_result = message.parts.iter().any(|part| matches!(part, Part::ToolResult(_)));
        let fits = size <= room;
        size -= message.size();
        fits && message.role == Role::User && !is_result
    });
    &messages[start.unwrap_or(messages.len())..]
}
