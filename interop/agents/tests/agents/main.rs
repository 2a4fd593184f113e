//! The real agents, on the scripted model. Run these with `interop/run agents`.
//!
//! Starting an agent takes seconds, so a test makes several checks on one start.

// Clippy's allowance for tests does not reach the functions that they share.
#![allow(clippy::unwrap_used)]

/// Makes the tests `CHECK::AGENT` of `async fn CHECK(lab: &Lab)`.
macro_rules! for_agents {
    ($check:ident: all) => {
        for_agents!($check: claude codex copilot gemini opencode pi qwen kilo goose kimi cline vibe hermes);
    };
    ($check:ident: with_mcp) => {
        for_agents!($check: claude codex copilot gemini opencode qwen kilo goose kimi vibe hermes);
    };
    ($check:ident: $($agent:ident)+) => {
        mod $check {
            $(
                #[tokio::test]
                async fn $agent() {
                    super::$check(&$crate::lab::Lab::new(stringify!($agent)).await).await;
                }
            )+
        }
    };
}

mod additions;
mod fixture;
mod lab;
mod logins;
mod processes;
mod prompt_cache;
mod proxy;
mod repository;

mod answers;
mod batch;
mod billing;
mod clearing;
mod cold_starts;
mod command_line;
mod commands;
mod continuing;
mod controls;
mod cost;
mod crowds;
mod doctor;
mod fallback;
mod git;
mod installed;
mod model_faults;
mod named;
mod own_rules;
mod plain;
mod policy;
mod quota;
mod requests;
mod rig;
mod sandbox;
mod surroundings;
mod tools;
mod warm;
mod work;
