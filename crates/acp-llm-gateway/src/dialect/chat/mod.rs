//! OpenAI's Chat Completions.

mod reply;
mod request;

pub(crate) use reply::Chat;
