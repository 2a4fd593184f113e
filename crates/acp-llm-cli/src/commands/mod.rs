//! One module for each command.

pub(crate) mod ask;
pub(crate) mod demo_agent;
