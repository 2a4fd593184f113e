//! Tests of the testkit itself.
#![allow(clippy::unwrap_used, reason = "helpers of tests fail by panicking")]

mod agent;
mod client;
#[cfg(feature = "model")]
mod model;
mod tools;
