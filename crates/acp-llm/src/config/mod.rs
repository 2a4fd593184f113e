//! What the user and the caller have set: the file, a client's settings, paths and secrets.

mod file;
mod gateway;
pub mod places;
mod preset;
mod recorder;
mod secrets;
mod settings;

pub(crate) use file::duration;
pub use file::{Config, parse_duration};
use file::{anchor_program, anchored};
pub use gateway::GatewayConfig;
pub use preset::Preset;
pub(crate) use recorder::Recorder;
pub(crate) use secrets::{HIDDEN, Secrets};
pub use settings::Deadlines;
pub(crate) use settings::{CUSTOM_AGENT, GivenStreams, Settings, Streams, Tuning};
