//! Large requests and replies hold up neither `/healthz` nor a small stream.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::blank;
use super::limits::of_length;
use crate::conversation::Dialect;
use crate::gateway::{Gateway, Launch, SCRIPTED, scripted_agent};
use crate::http::{Post, Reply};
use crate::joined;

const LARGE_BYTES: usize = 21_000_000;
/// More than the gateway has async workers on a small machine.
const LARGE_CALLERS: usize = 4;
/// A bystander shares the cores with the large requests, so it cannot be as fast as when alone.
const LONGEST_WAIT: Duration = Duration::from_millis(200);
/// A stall that is the gateway's doing comes back in every round, and one of the machine's does not.
const ROUNDS: usize = 3;
const PROBE_PAUSE: Duration = Duration::from_millis(5);
/// The small stream has an agent to itself, since an agent reads one line at a time.
const BYSTANDER: &str = "bystander";

/// Counting tokens reads a request as a turn would, and involves no agent.
pub(crate) fn reading_large_requests() -> Result<()> {
    let data = "A".repeat(LARGE_BYTES);
    let source = json!({"type": "base64", "media_type": "image/png", "data": data});
    let line = json!({"type": "text", "text": "x".repeat(100)});
    let gateway = start()?;
    for (what, content) in [
        ("an image", json!([{"type": "image", "source": source}])),
        ("many parts", json!(vec![line; LARGE_BYTES / 125])),
    ] {
        let body = json!({"model": SCRIPTED, "messages": [{"role": "user", "content": content}]});
        check_bystanders(&gateway, what, "/v1/messages/count_tokens", &body.to_string())?;
    }
    Ok(())
}

/// The agent's chunks are small, so that the large pieces of work are the gateway's.
pub(crate) fn writing_large_replies() -> Result<()> {
    let script = format!("@@chunks {} 10000", LARGE_BYTES / 4 / 10_000);
    let gateway = start()?;
    for dialect in Dialect::ALL {
        for is_streamed in [false, true] {
            let body = blank(dialect).streamed(is_streamed).and(&script).body().to_string();
            let what = format!("{dialect:?}, {}", if is_streamed { "streamed" } else { "whole" });
            check_bystanders(&gateway, &what, dialect.path(), &body)?;
        }
    }
    Ok(())
}

/// Here the library has large work too: it digests, frames and reads.
pub(crate) fn running_large_turns() -> Result<()> {
    let (gateway, chat) = (start()?, blank(Dialect::Chat));
    for (what, conversation) in [
        ("a long prompt", chat.and(&"word ".repeat(LARGE_BYTES / 5))),
        ("a long transcript", of_length(Dialect::Chat, 49_998).and("hello")),
        ("one large chunk", chat.and(&format!("@@big {LARGE_BYTES}"))),
    ] {
        check_bystanders(&gateway, what, Dialect::Chat.path(), &conversation.body().to_string())?;
    }
    Ok(())
}

fn start() -> Result<Gateway> {
    let launch = Launch::scripted(&scripted_agent(BYSTANDER, &[])?)?;
    Launch { agents: format!("{SCRIPTED},{BYSTANDER}"), ..launch }.start()
}

fn check_bystanders(gateway: &Gateway, what: &str, path: &str, body: &str) -> Result<()> {
    for _ in 0..ROUNDS {
        let (total, wait) = time_bystanders(gateway, what, path, body)?;
        // On a slow machine it goes by the ratio: to wait behind one caller would take twice this.
        if wait <= LONGEST_WAIT.max(total / (2 * LARGE_CALLERS as u32)) {
            return Ok(());
        }
    }
    bail!("in each of {ROUNDS} rounds, a bystander waited for a large request")
}

/// Posts `body` from several callers at once. Gives the time for that, and the longest time that a
/// small request took meanwhile.
fn time_bystanders(
    gateway: &Gateway,
    what: &str,
    path: &str,
    body: &str,
) -> Result<(Duration, Duration)> {
    let mut small = blank(Dialect::Chat).streamed(true).and("hello");
    small.model = BYSTANDER.into();
    let (caller, small) = (gateway.caller(), small.body());
    let health = || caller.get("/healthz");
    let stream = || caller.post(Dialect::Chat.path(), &small);
    let large = || check_status(&Reply::read(caller.begin(path, body)?)?);
    check_status(&stream()?)?;

    let (is_over, began) = (AtomicBool::new(false), Instant::now());
    let (health, stream) = thread::scope(|scope| {
        let health = scope.spawn(|| longest_wait(&is_over, health));
        let stream = scope.spawn(|| longest_wait(&is_over, stream));
        let large: Vec<_> = (0..LARGE_CALLERS).map(|_| scope.spawn(large)).collect();
        let served = large.into_iter().try_for_each(joined);
        is_over.store(true, Relaxed);
        served.and_then(|()| Ok((joined(health)?, joined(stream)?)))
    })?;
    let total = began.elapsed();
    println!("{what}: in {total:.1?}, /healthz took up to {health:.0?} and a stream {stream:.0?}");
    Ok((total, health.max(stream)))
}

fn longest_wait(is_over: &AtomicBool, send: impl Fn() -> Result<Reply>) -> Result<Duration> {
    let mut longest = Duration::ZERO;
    while !is_over.load(Relaxed) {
        let began = Instant::now();
        check_status(&send()?)?;
        longest = longest.max(began.elapsed());
        thread::sleep(PROBE_PAUSE);
    }
    Ok(longest)
}

fn check_status(reply: &Reply) -> Result<()> {
    ensure!(reply.status == 200, "status {}: {:.300}", reply.status, reply.body);
    Ok(())
}
