//! Configures a session for a turn, and writes what it has not been told.

use agent_client_protocol_schema::v1::ContentBlock;

use super::job::Job;
use crate::config::Settings;
use crate::conversation::Prompt;
use crate::session::AgentSession;
use crate::types::{Continuity, Result};
use crate::util::offload;

/// An error leaves the session unprompted.
pub(super) async fn prompt(
    settings: &Settings,
    job: &Job,
    session: &mut AgentSession,
    continuity: Continuity,
) -> Result<Vec<ContentBlock>> {
    let Job { conversation, request, spec, .. } = job;
    session.configure(settings, &job.tuning).await?;
    if let Some(command) = &request.command {
        session.check_command(settings, command).await?;
        return Ok(conversation.unanswered().iter().map(|message| message.text().into()).collect());
    }
    let fill = |prompt: &mut Prompt<'_>| {
        if !continuity.is_from_session() {
            spec.system_by_prompt().iter().for_each(|text| prompt.system(text));
            prompt.earlier(conversation.earlier())?;
        }
        prompt.new_messages(conversation.unanswered())?;
        prompt.demands(conversation, request);
        Ok(())
    };
    offload::sized(job.size, || Prompt::write(settings, session.agent.info.capabilities, fill))
}
