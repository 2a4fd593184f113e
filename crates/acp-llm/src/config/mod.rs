//! What the user and the caller have set: the file, a client's settings, paths and secrets.

mod file;
mod gateway;
pub mod places;
mod pool;
mod preset;
mod recorder;
mod secrets;
mod settings;

pub(crate) use self::file::duration;
pub use self::file::{Config, parse_duration};
use self::file::{anchor_program, anchored};
pub use self::gateway::GatewayConfig;
pub use self::pool::PoolLimits;
pub use self::preset::Preset;
pub(crate) use self::recorder::Recorder;
pub(crate) use self::secrets::{HIDDEN, Secrets};
pub use self::settings::Deadlines;
pub(crate) use self::settings::{CUSTOM_AGENT, GivenStreams, Settings, Streams, Tuning};
