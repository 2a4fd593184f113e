//! OpenAI's Chat Completions.

mod reply;
mod wire;

pub(crate) use reply::Chat;
