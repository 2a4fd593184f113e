//! Anthropic's Messages.

mod reply;
mod request;
mod wire;

pub(crate) use reply::Messages;
