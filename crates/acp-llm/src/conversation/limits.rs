//! Refuses what is too large for an agent before it is sent: the agent's process, which other
//! turns share, might not survive it.

use std::io::{self, Write};

use agent_client_protocol_schema::v1::ContentBlock;
use serde::Serialize;

use crate::config::Settings;
use crate::types::{Error, ErrorKind, Result};

/// Room for what a frame holds beside its content, such as ids and the method's name.
const ENVELOPE_BYTES: usize = 1024;

pub(super) fn check_prompt(
    settings: &Settings,
    blocks: &[ContentBlock],
    has_history: bool,
) -> Result<()> {
    if let Some(limit) = settings.profile().limits.prompt_chars {
        let lengths = blocks.iter().map(|block| match block {
            ContentBlock::Text(block) => block.text.chars().count(),
            _ => 0,
        });
        let length: usize = lengths.sum();
        if length > limit {
            let message = format!(
                "the prompt has {length} characters, and {} takes at most {limit} \
                 (limits.prompt-chars); shorten the conversation",
                settings.agent()
            );
            return Err(Error::new(ErrorKind::ContextExceeded, message));
        }
    }
    check_message(settings, &blocks).map_err(|error| match has_history {
        // A shorter history may fit.
        true => Error::new(ErrorKind::ContextExceeded, error.to_string()),
        false => error,
    })
}

/// Checks the content of one message to the agent.
pub(crate) fn check_message(settings: &Settings, content: &impl Serialize) -> Result<()> {
    let mut counter = Counter(ENVELOPE_BYTES);
    let _ = serde_json::to_writer(&mut counter, content);
    let (bytes, limit) = (counter.0, settings.profile().limits.message_bytes);
    if bytes <= limit {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the request takes {bytes} bytes, and {} reads at most {limit} at once \
         (limits.message-bytes); send less text, or fewer or smaller attachments",
        settings.agent()
    )))
}

struct Counter(usize);

impl Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
