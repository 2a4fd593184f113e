//! `acp-llm rpc`.

use std::io;
use std::path::PathBuf;

use tokio::runtime;

use crate::failure::Failure;
use crate::{rpc, signals};

pub(crate) const EXAMPLES: &str = "\
Examples:
  acp-llm rpc      Started by a program, which writes one JSON-RPC message to a line";

pub(crate) fn run(config_file: Option<PathBuf>) -> Result<(), Failure> {
    let mut runtime = runtime::Builder::new_multi_thread();
    runtime.worker_threads(2);
    crate::block_on_runtime(runtime, async {
        let _ctrl_c = signals::leave_ctrl_c_to_the_host()?;
        Ok(rpc::serve(io::stdin(), io::stdout(), config_file).await?)
    })
}
