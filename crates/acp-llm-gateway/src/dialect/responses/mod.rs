//! OpenAI's Responses.

mod events;
mod item;
mod reply;
mod request;
mod wire;

pub(super) use item::{REASONING_PREFIX, locate};
pub(crate) use reply::Responses;
