//! Each page that has Rust in it, as doctests.

#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(#[doc = include_str!($path)] mod $name {})*
    };
}

pages! {
    readme: "../../README.md",
    rust_guide: "../guides/rust.md",
    conversations: "../concepts/conversations.md",
    gateway: "../reference/gateway.md",
    library: "../reference/library.md",
    permissions: "../concepts/permissions.md",
    plans: "../concepts/plans.md",
    rig: "../reference/rig.md",
    testing: "../reference/testing.md",
    tools: "../concepts/tools.md",
}
