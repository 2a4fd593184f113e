//! The benchmarks' program, which lets the workspace build on other systems too.

#[cfg(target_os = "linux")]
fn main() -> anyhow::Result<()> {
    acp_llm_bench::run()
}

#[cfg(not(target_os = "linux"))]
fn main() -> Result<(), &'static str> {
    Err("the benchmarks need Linux, for its namespaces and /proc")
}
