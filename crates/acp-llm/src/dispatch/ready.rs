//! Gets the session that knows the most, and writes what it has not been told.

use agent_client_protocol_schema::v1::ContentBlock;

use super::{Call, Exchange, Memory};
use crate::conversation::{Conversation, History, Prompt};
use crate::pool::Lease;
use crate::session::{AgentSession, Origin};
use crate::types::{Continuity, ErrorKind, Event, Result};

impl Exchange {
    /// The session that knows the most of `history`, and how it knows it.
    pub(super) async fn lease(
        &mut self,
        call: &Call,
        history: &History,
        has_earlier: bool,
    ) -> Result<(Lease, Continuity)> {
        let (spec, memory) = (&call.spec, call.memory.as_ref());
        let owner =
            memory.and_then(|memory| Some((memory.name(), memory.agent_session()?.id.as_str())));
        if !self.needs_new_session
            && (owner.is_some() || (has_earlier && memory.is_none()))
            && let Some(lease) = self.pool.take(spec, history.digest(owner)).await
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
            match self.pool.open(spec, Origin::Stored(stored.id.clone()), &self.progress).await {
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
        let lease = match self.needs_new_session {
            true => self.pool.open(spec, Origin::New, &self.progress).await?,
            false => self.pool.blank(spec, &self.progress).await?,
        };
        if let Some(notice) = memory.and_then(|memory| memory.rebuilding_notice(&why_not)) {
            self.output.publish(Event::Notice(notice))?;
        }
        Ok((lease, if has_earlier { Continuity::Transcript } else { Continuity::New }))
    }

    /// A session that is ready for the turn, and the prompt for it. There is no prompt if the
    /// session has taken the tool results that it was waiting for. The inner error leaves it unprompted.
    pub(super) async fn ready(
        &mut self,
        call: &Call,
        conversation: &Conversation<'_>,
        history: &History,
    ) -> Result<(Lease, Result<Option<Vec<ContentBlock>>>)> {
        let (mut lease, mut continuity) =
            self.lease(call, history, !conversation.earlier.is_empty()).await?;
        let resumed = lease.waiting.as_mut().map(|turn| {
            conversation.brings_only_results()
                && lease.session.tuning == call.tuning
                && turn.resume(&lease.session, &conversation.results())
        });
        if resumed == Some(false) {
            drop(lease);
            lease = self.pool.blank(&call.spec, &self.progress).await?;
            continuity = Continuity::Transcript;
        }
        let session = &mut lease.session;
        self.stderr = session.agent.stderr().cloned();
        let response = &mut self.output.response;
        (response.continuity, response.session_id) = (continuity, Some(session.id().into()));
        let brief = async {
            if resumed == Some(true) {
                return Ok(None);
            }
            session.configure(&self.settings, &call.tuning).await?;
            if let Some(command) = &call.request.command {
                session.check_command(&self.settings, command).await?;
            }
            self.prompt(session, call, conversation, continuity).map(Some)
        };
        let blocks = brief.await;
        Ok((lease, blocks))
    }

    /// Puts back a session that has not been prompted, to be found as it was.
    pub(super) fn put_back(&self, lease: Lease, call: &Call, history: &History, knows: Continuity) {
        let owner = call.memory.as_ref().map(|memory| (memory.name(), lease.session.id()));
        let knows = matches!(knows, Continuity::Reused | Continuity::Resumed);
        let history = knows.then(|| history.digest(owner));
        self.pool.keep(lease, history);
    }

    fn prompt(
        &self,
        session: &AgentSession,
        call: &Call,
        conversation: &Conversation<'_>,
        continuity: Continuity,
    ) -> Result<Vec<ContentBlock>> {
        if call.request.command.is_some() {
            return Ok(conversation.new.iter().map(|message| message.text().into()).collect());
        }
        Prompt::write(&self.settings, session.agent.info.capabilities, |prompt| {
            if matches!(continuity, Continuity::New | Continuity::Transcript) {
                call.spec.system_by_prompt().iter().for_each(|text| prompt.system(text));
                prompt.earlier(conversation.earlier)?;
            }
            prompt.new_messages(conversation.new)?;
            prompt.demands(conversation, &call.request);
            Ok(())
        })
    }
}
