//! OpenAI's Responses.

mod events;
mod input_items;
mod item;
mod reply;
mod request;
mod wire;

pub(crate) use input_items::input_items;
pub(super) use item::{REASONING_PREFIX, locate};
pub(crate) use reply::Responses;
