//! The plain data that callers send and receive.

mod activity;
mod error;
mod event;
mod info;
mod mcp;
pub(crate) mod merge;
mod message;
mod permission;
mod request;
mod response;
mod tool;

pub use activity::{Activity, ActivityContent, ActivityKind, Location, Status};
pub(crate) use error::choices;
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, Plan, PlanEntry};
pub use info::{AgentInfo, AuthMethod, Capabilities, Choice, SessionOption, SlashCommand};
pub(crate) use info::{Category, Setter};
pub use mcp::McpServer;
pub use message::{File, Media, Message, Part, Role};
pub use permission::{Decision, PermissionRequest, Policy, Signal};
#[cfg(feature = "schema")]
pub(crate) use request::TypeCheck;
pub use request::{Format, Request};
pub use response::{Continuity, Cost, FinishReason, Response, Usage};
pub use tool::{Tool, ToolCall, ToolChoice, ToolResult};

/// An enum of the protocol's words that keeps any other word as text.
macro_rules! open_enum {
    ($(#[$doc:meta])* $name:ident, $(#[$rest_doc:meta])* $rest:ident {
        $($(#[$variant_doc:meta])* $variant:ident = $word:literal $(| $alias:literal)*,)*
    }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, Hash, serde::Deserialize)]
        #[serde(from = "String")]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
            $(#[$rest_doc])*
            $rest(String),
        }

        impl $name {
            /// The word for it in ACP and in JSON.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $word,)*
                    Self::$rest(word) => word,
                }
            }
        }

        impl From<String> for $name {
            fn from(word: String) -> Self {
                match word.as_str() {
                    $($word $(| $alias)* => Self::$variant,)*
                    _ => Self::$rest(word),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.serialize_str(self.as_str())
            }
        }
    };
}
pub(crate) use open_enum;

/// The string at `key`, if there is one. Agents' JSON is read field by field, so that one odd
/// field costs only itself.
pub(crate) fn text_at(value: &serde_json::Value, key: &str) -> Option<String> {
    value[key].as_str().map(str::to_owned)
}

/// The items at `key`; none if it is absent, `null` or no list.
pub(crate) fn list_at<'a>(value: &'a serde_json::Value, key: &str) -> &'a [serde_json::Value] {
    value[key].as_array().map_or(&[], Vec::as_slice)
}
