//! Refuses an attachment that the agent would take, and then keep from the session's model.

use super::AgentSession;
use crate::conversation::Conversation;
use crate::types::{Error, Result};

impl AgentSession {
    pub(crate) async fn check_attachments(&mut self, conversation: &Conversation) -> Result<()> {
        let settings = &self.spec.settings;
        let Some(inquiry) = &settings.profile().model_inputs else { return Ok(()) };
        let media_types = conversation.media_types();
        if media_types.is_empty() {
            return Ok(());
        }
        let (agent, model) = (settings.agent(), self.options.model().unwrap_or_default());
        let list =
            Box::pin(self.agent.inquire(&self.spec.process, inquiry)).await.unwrap_or_default();
        for media_type in media_types {
            match inquiry.answer(&list, &model, media_type) {
                Some(true) => {}
                Some(false) => {
                    return Err(Error::unsupported(format!(
                        "{agent} would keep the attachment ({media_type}) from its model {model:?}; \
                         choose another model, or declare in {agent}'s settings that this one takes it"
                    )));
                }
                None => {
                    self.notices.push(format!(
                        "{agent} did not say whether its model takes attachments, and leaves out \
                         those that it does not"
                    ));
                    break;
                }
            }
        }
        Ok(())
    }
}
