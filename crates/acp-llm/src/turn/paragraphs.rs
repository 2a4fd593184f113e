use crate::agent::Decoder;

/// Keeps a blank line between separate messages.
#[derive(Clone, Default)]
pub(super) struct Paragraphs {
    pub decoder: Decoder,
    pub message_id: Option<String>,
    /// Activity has begun since the last text; without ids, that is what ends a message.
    pub interrupted: bool,
    /// How many line breaks the text ends in; None before any text.
    ending: Option<usize>,
}

impl Paragraphs {
    /// The next text goes on in mid-sentence, under whatever id.
    pub(super) fn go_on(&mut self) {
        (self.message_id, self.interrupted) = (None, false);
    }

    /// Whether text with this id would begin another message.
    pub(super) fn is_separate(&self, message_id: Option<&String>) -> bool {
        match (&self.message_id, message_id) {
            (Some(last), Some(next)) => last != next,
            _ => self.interrupted,
        }
    }

    pub(super) fn add(&mut self, mut text: String, message_id: Option<String>) -> String {
        let is_separate = self.is_separate(message_id.as_ref());
        self.interrupted = false;
        if let Some(ending) = self.ending.filter(|_| is_separate) {
            let beginning = text.len() - text.trim_start_matches('\n').len();
            text.insert_str(0, &"\n\n"[(ending + beginning).min(2)..]);
        }
        let kept = text.trim_end_matches('\n').len();
        let earlier = if kept == 0 { self.ending.unwrap_or(0) } else { 0 };
        self.ending = Some(earlier + text.len() - kept);
        self.message_id = message_id.or(self.message_id.take());
        text
    }
}
