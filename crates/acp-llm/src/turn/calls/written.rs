//! The arguments of calls as the model wrote them, from an agent that shows its model's stream.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::tool_server::{Definitions, new_call_id};
use crate::types::ToolCallPiece;

pub(in crate::turn) enum Writing {
    /// With the call's id.
    Start(String),
    /// The name by which the model calls the tool.
    Name(String),
    /// The id of the next call, from an agent that shows no arguments.
    Next(String),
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
    /// The ids of the calls that the agent is not done with, as the model wrote them.
    order: Vec<String>,
    /// The call of this answer that is passed on in pieces: the agent's id, and an empty piece.
    streamed: Option<(String, ToolCallPiece)>,
}

impl WrittenArguments {
    /// Gives the piece to pass on, if any. Only an answer's first call has pieces, as the agent may
    /// leave later ones for the next answer. `only_tool` is the one tool that may be called.
    pub(in crate::turn) fn follow(
        &mut self,
        writing: Writing,
        tools: &Definitions,
        only_tool: Option<&str>,
    ) -> Option<ToolCallPiece> {
        match writing {
            Writing::Start(id) => {
                self.order.push(id.clone());
                self.open = Some((id, String::new()));
            }
            Writing::Next(id) => self.order.push(id),
            Writing::Name(shown) if self.streamed.is_none() => {
                let tool = tools.all().iter().find(|tool| tool.shown_name == shown)?;
                if tool.arguments.are_as_offered() && only_tool.is_none_or(|it| it == tool.name) {
                    let (id, name) = (new_call_id(), tool.name.clone());
                    let piece = ToolCallPiece { id, name, arguments: String::new() };
                    self.streamed = Some((self.open.as_ref()?.0.clone(), piece));
                }
            }
            Writing::Name(_) => {}
            Writing::Piece(arguments) => {
                let (id, text) = self.open.as_mut()?;
                *text += &arguments;
                let (_, piece) = self.streamed.as_ref().filter(|(streamed, _)| streamed == id)?;
                return (!arguments.is_empty())
                    .then(|| ToolCallPiece { arguments, ..piece.clone() });
            }
            Writing::End => self.whole.extend(self.open.take()),
            Writing::Done(id) => {
                self.order.retain(|written| *written != id);
                self.whole.remove(&id);
            }
        }
        None
    }

    /// Where the call that has these tags stands among the model's. An unknown one comes last.
    pub(super) fn place_of(&self, tags: &[String]) -> usize {
        self.order.iter().position(|id| tags.contains(id)).unwrap_or(usize::MAX)
    }

    pub(super) fn is_open(&self, id: &str) -> bool {
        self.open.as_ref().is_some_and(|(open, _)| open == id)
    }

    /// None if they were not streamed, or are no JSON object.
    pub(super) fn take(&mut self, id: &str) -> Option<Map<String, Value>> {
        serde_json::from_str(&self.whole.remove(id)?).ok()
    }

    /// The agent's id and ours of the call that had pieces. The next answer may have another.
    pub(in crate::turn) fn take_streamed(&mut self) -> Option<(String, String)> {
        self.streamed.take().map(|(id, piece)| (id, piece.id))
    }
}
