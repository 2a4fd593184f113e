//! The checks that provoke one thing each.

pub(crate) mod container;
pub(crate) mod disk;
pub(crate) mod lifetime;
pub(crate) mod limits;
pub(crate) mod logs;
pub(crate) mod replicas;
pub(crate) mod scaling;
pub(crate) mod stalls;

use anyhow::Result;

use crate::conversation::{Conversation, Dialect};
use crate::gateway::{Gateway, SCRIPTED};

/// A new conversation with the scripted agent.
fn blank(dialect: Dialect) -> Conversation {
    Conversation::new(dialect, SCRIPTED)
}

fn check_it_answers(gateway: &Gateway) -> Result<()> {
    blank(Dialect::Chat).echo(&gateway.caller(), "still here").map(drop)
}
