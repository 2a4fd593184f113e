//! OpenAI's Responses.

mod events;
mod input;
mod item;
mod reply;
mod request;
mod store;

pub(crate) use reply::Responses;
pub(crate) use store::ResponseStore;
