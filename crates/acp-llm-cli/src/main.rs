//! The `acp-llm` command.

fn main() {}
