//! The scripted agent: ACP v1 over stdio. One thread reads; whatever may wait gets a thread of its own.

mod account;
mod calls;
mod faults;
mod flags;
mod mcp;
mod methods;
mod options;
mod output;
mod prompt;
mod session;
mod turn;
mod verbs;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, Write};
use std::process::{self, ExitCode};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, thread};

use serde_json::{Value, json};

use crate::lock;
use flags::Flags;
use session::Session;
use turn::Wake;

/// How long a process that refuses to end stays, so that a failed test leaves none for ever.
const LINGER: Duration = Duration::from_secs(600);

struct Agent {
    flags: Flags,
    log: Option<File>,
    sessions: Mutex<HashMap<String, Arc<Session>>>,
    /// The turns that wait for the client's reply, by the JSON text of the request's id.
    awaited: Mutex<HashMap<String, Sender<Wake>>>,
    authenticated: AtomicBool,
    serial: AtomicU64,
}

/// The `main` of `scripted-agent`, for a crate that wants the agent as a binary of its own.
pub fn agent_main() -> ExitCode {
    let args = env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    match Flags::parse(args).and_then(run) {
        Ok(code) => code,
        Err(cause) => {
            output::warn(&cause);
            ExitCode::from(2)
        }
    }
}

fn run(flags: Flags) -> Result<ExitCode, String> {
    if flags.idle {
        thread::sleep(LINGER);
        return Ok(ExitCode::SUCCESS);
    }
    #[cfg(unix)]
    if flags.ignore_eof {
        signal_hook::flag::register(signal_hook::consts::SIGTERM, Arc::default())
            .map_err(|error| format!("could not ignore SIGTERM: {error}"))?;
    }
    // A test that only wanted the command line has dropped its handle, and the log's directory with it.
    let log = flags.log.as_ref().and_then(|path| {
        let file = File::options().create(true).append(true).open(path);
        file.inspect_err(|error| output::warn(&format!("keeping no log: {error}"))).ok()
    });
    let agent = Arc::new(Agent {
        log,
        flags,
        sessions: Mutex::default(),
        awaited: Mutex::default(),
        authenticated: AtomicBool::new(false),
        serial: AtomicU64::new(1),
    });
    let cwd = env::current_dir().unwrap_or_default().display().to_string();
    agent.record(&json!({"start": {"args": agent.flags.args, "cwd": cwd}}));
    if agent.flags.fail_first_start.as_ref().is_some_and(|path| File::create_new(path).is_ok()) {
        output::warn("failing its first start");
        return Ok(ExitCode::FAILURE);
    }
    thread::sleep(agent.flags.start_delay);
    agent.read_frames();
    if agent.flags.ignore_eof {
        thread::sleep(LINGER);
    }
    Ok(ExitCode::SUCCESS)
}

impl Agent {
    fn read_frames(self: &Arc<Self>) {
        for line in io::stdin().lock().split(b'\n').map_while(Result::ok) {
            match serde_json::from_slice::<Value>(&line) {
                Ok(frame) if frame.is_object() => self.receive(frame),
                _ if line.trim_ascii().is_empty() => {}
                _ => {
                    let failure = output::error(-32700, "expected one JSON object a line");
                    output::Output::default().reply(&Value::Null, Err(failure));
                }
            }
        }
    }

    fn receive(self: &Arc<Self>, frame: Value) {
        self.record(&frame);
        let Some(method) = frame["method"].as_str().map(str::to_owned) else {
            if let Some(turn) = lock(&self.awaited).remove(&frame["id"].to_string()) {
                turn.send(Wake::Reply(frame)).ok();
            }
            return;
        };
        if self.flags.exit_on.contains(&method) {
            output::warn(&format!("exiting on {method}"));
            process::exit(3);
        }
        if !self.flags.hang_on.contains(&method) {
            methods::handle(self, &method, frame);
        }
        if self.flags.stop_reading && method == "session/new" {
            thread::sleep(LINGER);
        }
    }

    fn record(&self, record: &Value) {
        let Some(mut log) = self.log.as_ref() else { return };
        let mut record = record.clone();
        record["pid"] = process::id().into();
        // One write, so that the lines of several processes don't mix.
        if let Err(error) = log.write_all((record.to_string() + "\n").as_bytes()) {
            output::warn(&format!("could not write the log: {error}"));
        }
    }

    fn next_serial(&self) -> u64 {
        self.serial.fetch_add(1, Ordering::Relaxed)
    }
}
