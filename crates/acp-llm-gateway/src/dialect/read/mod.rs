//! Reads what all the APIs have, in any API's shape. Clients mix the shapes, and none means
//! different things in two of them.

mod items;
mod media;
mod messages;
mod parts;
mod repair;
mod settings;
mod tools;

pub(super) use items::referred_bytes;
pub(super) use messages::{conversation, system_prompt};
pub(super) use repair::repair;
pub(super) use settings::{max_tokens, refuse_other_shapes, settings};
pub(super) use tools::tools;
