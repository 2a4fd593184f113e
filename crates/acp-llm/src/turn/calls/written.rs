//! The arguments of calls as the model wrote them, from an agent that shows its model's stream.

use std::collections::HashMap;

use serde_json::{Map, Value};

pub(in crate::turn) enum Writing {
    /// With the call's id.
    Start(String),
    Piece(String),
    End,
    /// The agent is done with the call of this id.
    Done(String),
}

#[derive(Default)]
pub(in crate::turn) struct WrittenArguments {
    /// The id and the text so far of the call that the model is writing.
    open: Option<(String, String)>,
    whole: HashMap<String, String>,
}

impl WrittenArguments {
    pub(in crate::turn) fn follow(&mut self, writing: Writing) {
        match writing {
            Writing::Start(id) => self.open = Some((id, String::new())),
            Writing::Piece(piece) => self.open.iter_mut().for_each(|(_, text)| *text += &piece),
            Writing::End => self.whole.extend(self.open.take()),
            Writing::Done(id) => _ = self.whole.remove(&id),
        }
    }

    pub(super) fn is_open(&self, id: &str) -> bool {
        self.open.as_ref().is_some_and(|(open, _)| open == id)
    }

    /// None if they were not streamed, or are no JSON object.
    pub(super) fn take(&mut self, id: &str) -> Option<Map<String, Value>> {
        serde_json::from_str(&self.whole.remove(id)?).ok()
    }
}
