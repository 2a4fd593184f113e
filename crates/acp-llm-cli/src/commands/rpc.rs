//! `acp-llm rpc`.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::runtime;

use crate::failure::Failure;
use crate::{rpc, signals};

pub(crate) const EXAMPLES: &str = "\
Examples:
  acp-llm rpc      Started by a program, which writes one JSON-RPC message to a line";

pub(crate) fn run(config_file: Option<PathBuf>) -> Result<(), Failure> {
    let mut runtime = runtime::Builder::new_multi_thread();
    // A second worker would be woken at each message, and large jobs get threads of their own.
    runtime.worker_threads(1);
    crate::block_on_runtime(runtime, async {
        let _ctrl_c = signals::leave_ctrl_c_to_the_host()?;
        let (input, output, _flags) = rpc::stdio::open()?;
        // As a task it runs on a worker, where the turns that it starts need no other thread woken.
        let server = rpc::serve(input, output, Arc::new(rpc::Clients::new(config_file)));
        Ok(tokio::spawn(server).await.map_err(io::Error::from)?)
    })
}
