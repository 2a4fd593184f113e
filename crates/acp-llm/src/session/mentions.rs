//! Keeps a word in a prompt from running a command, where an agent looks for those in mid-text.

use agent_client_protocol_schema::v1::ContentBlock;

use super::AgentSession;
use crate::conversation::WORD_JOINER;

impl AgentSession {
    pub(crate) async fn defuse_mentions(&mut self, blocks: &mut [ContentBlock]) {
        let Some(prefix) = self.spec.setup().mention_prefix.clone() else { return };
        for block in blocks {
            let ContentBlock::Text(block) = block else { continue };
            if !block.text.contains(&prefix) {
                continue;
            }
            self.await_commands().await;
            for command in self.options.commands.iter().flatten() {
                if let Some(name) = command.name.strip_prefix(&prefix) {
                    let defused = format!("{prefix}{WORD_JOINER}{name}");
                    block.text = block.text.replace(&command.name, &defused);
                }
            }
        }
    }
}
