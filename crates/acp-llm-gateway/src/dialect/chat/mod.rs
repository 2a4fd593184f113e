//! OpenAI's Chat Completions, and the legacy Completions, whose replies are much the same.

mod envelope;
mod legacy;
mod reply;
mod wire;

pub(crate) use legacy::LegacyCompletions;
pub(crate) use reply::Chat;
