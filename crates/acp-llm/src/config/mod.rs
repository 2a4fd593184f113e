//! What the user and the caller have set: the file, a client's settings, paths and secrets.

mod deadlines;
mod file;
mod gateway;
mod guarded;
mod hints;
mod keys;
mod mcp_file;
mod own_settings;
pub mod places;
mod pool;
mod preset;
mod recorder;
mod secret_signs;
mod secrets;
mod settings;
mod streams;

pub use self::deadlines::Deadlines;
pub use self::file::{Config, anchored, parse_duration, parse_percent, parse_wait};
use self::file::{anchor_program, duration, percent, wait};
pub use self::gateway::GatewayConfig;
pub(crate) use self::guarded::Guarded;
pub use self::hints::Hints;
pub(crate) use self::keys::{KeyPlan, Login, listed};
pub(crate) use self::mcp_file::McpReader;
pub(crate) use self::own_settings::{Forbidden, files_at, project_folders, values_of};
pub use self::pool::PoolLimits;
pub use self::preset::Preset;
pub(crate) use self::preset::Provenance;
pub(crate) use self::recorder::Recorder;
pub(crate) use self::secrets::{HIDDEN, Secrets};
pub(crate) use self::settings::{CUSTOM_AGENT, PermissionCallback, Settings};
pub(crate) use self::streams::{GivenStreams, Streams};
