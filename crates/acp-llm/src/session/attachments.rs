//! Refuses an attachment that the agent would take, and then keep from the session's model.

use super::AgentSession;
use crate::conversation::Conversation;
use crate::types::{Error, Result};

impl AgentSession {
    pub(crate) async fn check_attachments(&mut self, conversation: &Conversation) -> Result<()> {
        let settings = &self.spec.settings;
        let Some(rules) = &settings.profile().model_inputs else { return Ok(()) };
        let media_types = conversation.media_types();
        if media_types.is_empty() {
            return Ok(());
        }
        let (agent, model) = (settings.agent(), self.options.model().unwrap_or_default());
        let list = self.agent.model_list(&self.spec.process, rules).await;
        let Some(inputs) = list.and_then(|list| rules.inputs_of(&model, list)) else {
            self.notices.push(format!(
                "{agent} did not say whether its model takes attachments, and leaves out those \
                 that it does not"
            ));
            return Ok(());
        };
        match media_types.iter().find(|media_type| !rules.allow(inputs, media_type)) {
            Some(media_type) => Err(Error::unsupported(format!(
                "{agent} would keep the attachment ({media_type}) from its model {model:?}; choose \
                 another model, or declare in {agent}'s settings that this one takes it"
            ))),
            None => Ok(()),
        }
    }
}
