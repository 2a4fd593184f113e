//! OpenAI's Responses.

mod events;
mod input;
mod item;
mod reply;
mod request;
mod store;
mod wire;

pub(crate) use reply::Responses;
pub(crate) use store::ResponseStore;
