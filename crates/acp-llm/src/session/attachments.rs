//! Refuses an attachment that the agent would take, and then keep from the session's model, and
//! tells of an image that it would shrink.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::AgentSession;
use crate::conversation::Conversation;
use crate::types::{Error, Media, Result};
use crate::util::offload;

impl AgentSession {
    pub(crate) async fn check_attachments(&mut self, conversation: &Conversation) -> Result<()> {
        let settings = &self.spec.settings;
        let limits = &settings.profile().limits;
        if let Some(excess) = conversation
            .new_images()
            .find_map(|it| excess(it, limits.image_side, limits.image_bytes))
        {
            self.notices.push(format!(
                "{} may scale down or compress an image of more than {excess} before its model \
                 sees it; send a smaller one if fine detail or coordinates matter",
                settings.agent()
            ));
        }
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

/// The limit that an image goes beyond, with its unit.
fn excess(image: &Media, side: Option<usize>, bytes: Option<usize>) -> Option<String> {
    if let Some(bytes) = bytes.filter(|bytes| image.base64.len() / 4 * 3 > *bytes) {
        return Some(format!("{bytes} bytes"));
    }
    let side = side?;
    let decoded = offload::sized(image.base64.len(), || BASE64_STANDARD.decode(&image.base64));
    let size = imagesize::blob_size(&decoded.ok()?).ok()?;
    (size.width.max(size.height) > side).then(|| format!("{side} pixels a side"))
}
