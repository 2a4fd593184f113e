//! The plain data that callers send and receive.

mod activity;
mod billing;
pub(crate) mod encoding;
mod error;
mod event;
mod info;
mod json;
mod mcp;
mod mcp_entry;
mod mcp_tool;
mod message;
mod permission;
mod quota;
mod request;
mod response;
mod sandbox;
mod size;
mod spelling;
mod system_prompt;
mod tool;
mod tuning;

pub use activity::{Activity, ActivityContent, ActivityKind, Location, Status};
pub use billing::{Billing, Payer};
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, Plan, PlanEntry};
pub use info::{AgentInfo, AuthMethod, Capabilities, Choice, SessionOption, SlashCommand};
pub(crate) use info::{Category, Setter};
pub use mcp::McpServer;
pub(crate) use mcp_tool::McpTool;
pub use message::{File, Media, Message, Part, Role};
pub use permission::{Decision, PermissionRequest, Policy, Signal};
pub use quota::{Coverage, Quota, QuotaWindow, WindowState, roughly, upcoming};
#[cfg(feature = "schema")]
pub(crate) use request::TypeCheck;
pub use request::{Format, Request};
pub use response::{Continuity, Cost, FinishReason, PassedOver, Response, TranscriptReason, Usage};
pub use sandbox::{HeldBy, Sandbox};
pub(crate) use system_prompt::{SystemPrompt, join_paragraphs};
pub use tool::{Tool, ToolCall, ToolCallPiece, ToolChoice, ToolResult};
pub(crate) use tuning::Tuning;

pub(crate) use self::json::{
    as_texts, list_at, merge, merge_fields, merge_lists, plain_text, text_at,
};
pub(crate) use self::mcp_entry::{McpEntry, enabled_servers};
pub(crate) use self::size::json_size;
pub(crate) use self::spelling::choices;

/// An enum of the protocol's words that keeps any other word as text.
macro_rules! open_enum {
    ($(#[$doc:meta])* $name:ident, $(#[$rest_doc:meta])* $rest:ident {
        $($(#[$variant_doc:meta])* $variant:ident = $word:literal $(| $alias:literal)*,)*
    }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, Hash, serde::Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String"))]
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
