//! Takes a call out of its named session, where its history does not go on from the session's.

use super::StoredSession;
use super::context::Context;
use crate::conversation::{Departure, adds_to, set_apart};
use crate::output::Output;
use crate::types::{Event, Request, Result};

/// The call outside its session, if it cannot be added to `stored`. It keeps the session's system
/// prompt, and `request` gains the stored messages that it was built on.
pub(super) fn if_needed(
    context: &Context,
    stored: &StoredSession,
    request: &mut Request,
    output: &mut Output,
) -> Result<Option<Box<Context>>> {
    let is_another = || request.whole_history && !adds_to(&stored.messages, &request.messages);
    let Some(session) = context.name.as_ref().filter(|_| is_another()) else { return Ok(None) };
    let name = &session.name;
    let notice = match set_apart(&stored.messages, &mut request.messages) {
        Departure::Overtaken => format!(
            "another call used the session {name:?} before this conversation's tool results came, \
             so it is answered without that call's messages and is not stored; give calls that \
             overlap a session each"
        ),
        Departure::NothingNew => format!(
            "these messages add nothing to the session {name:?}, so their answer is not stored"
        ),
        Departure::Branched => format!(
            "these messages branch off from the session {name:?}, so they are answered without \
             its later messages and are not stored"
        ),
        Departure::Unrelated => format!(
            "these messages do not go on from the session {name:?}, so they are answered without \
             its messages and are not stored"
        ),
    };
    output.publish(Event::Notice(notice))?;
    Ok(Some(Box::new(context.unnamed(stored.system.clone()))))
}
