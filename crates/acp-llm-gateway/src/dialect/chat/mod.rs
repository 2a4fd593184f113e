//! OpenAI's Chat Completions.

mod reply;
mod request;
mod wire;

pub(crate) use reply::Chat;
