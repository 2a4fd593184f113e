//! OpenAI's Responses.

mod events;
mod input;
mod item;
mod reply;
mod request;
mod wire;

pub(crate) use reply::Responses;
