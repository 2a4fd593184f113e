//! Each page that has Rust in it, as doctests.

#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(#[doc = include_str!($path)] mod $name {})*
    };
}

pages! {
    readme: "../../README.md",
    conversations: "../conversations.md",
    gateway: "../gateway.md",
    library: "../library.md",
    permissions: "../permissions.md",
    rig: "../rig.md",
    testing: "../testing.md",
    tools: "../tools.md",
}
