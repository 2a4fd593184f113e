//! One module for each command.

pub(crate) mod agents;
pub(crate) mod ask;
pub(crate) mod batch;
pub(crate) mod chat;
pub(crate) mod completions;
pub(crate) mod demo_agent;
pub(crate) mod doctor;
pub(crate) mod install;
pub(crate) mod login;
pub(crate) mod models;
pub(crate) mod quota;
pub(crate) mod rpc;
pub(crate) mod run;
pub(crate) mod serve;
pub(crate) mod sessions;
pub(crate) mod warm;
