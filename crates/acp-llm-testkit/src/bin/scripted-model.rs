//! A model server that does what the `@@verb` lines of its prompt say. It prints its URL when ready.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use acp_llm_testkit::ScriptedModel;

const USAGE: &str = "usage: scripted-model [--port N] [--log FILE] [--replies FILE]";

fn main() -> ExitCode {
    let Err(error) = serve() else { return ExitCode::SUCCESS };
    eprintln!("scripted-model: {error}");
    ExitCode::from(2)
}

fn serve() -> Result<(), Box<dyn Error>> {
    let (mut port, mut log, mut replies) = (0, None, None);
    let mut args = std::env::args().skip(1);
    while let Some(flag) = args.next() {
        match (flag.as_str(), args.next()) {
            ("--port", Some(value)) => port = value.parse().map_err(|_| USAGE)?,
            ("--log", Some(value)) => log = Some(PathBuf::from(value)),
            ("--replies", Some(value)) => replies = Some(PathBuf::from(value)),
            _ => return Err(USAGE.into()),
        }
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let model =
            ScriptedModel::start_with_replies(port, log.as_deref(), replies.as_deref()).await?;
        println!("{}", model.url());
        std::future::pending().await
    })
}
