//! An ACP agent that does what the `@@verb` lines of its prompt say.

fn main() -> std::process::ExitCode {
    acp_llm_testkit::agent_main()
}
