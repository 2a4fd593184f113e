//! What is measured. Each is a [`Subject`](crate::turn::Subject).

pub(crate) mod cli;
pub(crate) mod dialect;
pub(crate) mod floor;
pub(crate) mod gateway;
pub(crate) mod library;
mod relay;
mod rig;
pub(crate) mod worker;
