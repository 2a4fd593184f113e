//! Each limit, passed under a cap on memory and CPU time.

use std::io::{self, Read, Write};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use ureq::SendBody;

use super::{blank, check_it_answers};
use crate::conversation::{Conversation, Dialect, Entry};
use crate::gateway::{Gateway, Launch};
use crate::http::{Post, Reply};
use crate::reply::{self, Failure};
use crate::{Options, eventually, mebibytes};

const REQUEST_BYTES: usize = 64 << 20;

pub(crate) fn oversized_requests_are_refused() -> Result<()> {
    let gateway = Launch::scripted("")?.start()?;
    let caller = gateway.caller();
    for dialect in Dialect::ALL {
        let (path, usual) = (dialect.path(), blank(dialect).and("hello"));
        let refuses = |body: String, words| {
            Failure::of(&Reply::read(caller.begin(path, body)?)?)?.check(400, words)
        };
        let with = |field: &str| format!("{{{field},{}", &usual.body().to_string()[1..]);
        refuses(of_length(dialect, 50_001).body().to_string(), "max-messages")?;
        refuses(usual.clone().with_tools(1025).body().to_string(), "max-tools")?;
        refuses(with(&format!("\"x\":[{}0]", "0,".repeat(1_000_000))), "max-json-values")?;
        for depth in [100, 1_000_000] {
            refuses(
                with(&format!("\"x\":{}{}", "[".repeat(depth), "]".repeat(depth))),
                "100 levels",
            )?;
        }
        if dialect != Dialect::Responses {
            let key = if dialect == Dialect::Chat { "stop" } else { "stop_sequences" };
            for sequences in [json!(vec!["end"; 65]), json!(["x".repeat(1025)])] {
                refuses(with(&format!("\"{key}\":{sequences}")), "64 sequences of 1024 bytes")?;
            }
        }

        let promised = read_all(caller.send_raw(path, REQUEST_BYTES + 1, "")?)?;
        ensure!(promised.contains(" 413 ") && promised.contains("max-request-bytes"), "{promised}");
        let mut unannounced = io::repeat(b' ').take(REQUEST_BYTES as u64 + 1);
        let reply = Reply::read(caller.begin(path, SendBody::from_reader(&mut unannounced))?)?;
        Failure::of(&reply)?.check(413, "max-request-bytes")?;
    }
    ensure!(gateway.metric("pool_processes")? == 0, "a refused request started an agent");
    report_cost("all refusals", &gateway)?;

    of_length(Dialect::Chat, 49_999).with_tools(1024).echo(&caller, "at the limits")?;
    report_cost("with 50,000 messages and 1,024 tools answered", &gateway)
}

pub(crate) fn a_full_queue_refuses_and_recovers() -> Result<()> {
    const SESSIONS: u64 = 128;
    const QUEUE: u64 = 1024;
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
    let gateway = Launch::scripted("")?.start()?;
    let (caller, body) = (gateway.caller(), blank(Dialect::Chat).and("@@hang").body().to_string());
    let waiting =
        (0..SESSIONS + QUEUE).map(|_| caller.send_raw(Dialect::Chat.path(), body.len(), &body));
    let waiting = waiting.collect::<Result<Vec<_>>>()?;
    gateway.wait_for_metric("pool_queued", QUEUE)?;
    for dialect in Dialect::ALL {
        for is_streamed in [false, true] {
            let body = blank(dialect).streamed(is_streamed).and("hello").body();
            let reply = caller.post(dialect.path(), &body)?;
            Failure::of(&reply)?.check(429, "limit of 1024")?;
            ensure!(reply.header("retry-after").is_some(), "a 429 has no Retry-After");
        }
    }
    drop(waiting);
    gateway.wait_for_metric("pool_queued", 0)?;
    check_it_answers(&gateway)
}

/// Together the requests are as large as the cap on memory.
pub(crate) fn large_requests_do_not_add_up() -> Result<()> {
    let gateway = Launch::scripted("[gateway]\nmax-pending-bytes = 50_000_000\n")?.start()?;
    let (caller, path, most) = (gateway.caller(), Dialect::Chat.path(), " ".repeat(16 << 20));
    let mut unfinished = Vec::new();
    for count in 1..=2 {
        unfinished.push(caller.send_raw(path, REQUEST_BYTES, &most)?);
        gateway.wait_for_metric("pending_bytes", count * most.len() as u64)?;
    }
    for dialect in Dialect::ALL.into_iter().cycle().take(62) {
        let reply = Reply::read(caller.begin(dialect.path(), most.clone())?)?;
        Failure::of(&reply)?.check(429, "max-pending-bytes")?;
        ensure!(reply.header("retry-after").is_some(), "a 429 has no Retry-After");
    }
    check_it_answers(&gateway)?;
    drop(unfinished);
    gateway.wait_for_metric("pending_bytes", 0)?;
    report_cost("all refusals", &gateway)
}

pub(crate) fn stored_responses_make_room() -> Result<()> {
    let start = |setting| Launch::scripted(&format!("[gateway]\n{setting}\n"))?.start();
    let chain = || Conversation { is_chained: true, ..blank(Dialect::Responses) };
    let long = "x".repeat(20_000);
    for (setting, metric, most) in [
        ("max-stored-responses = 5", "stored_responses", 5),
        ("max-stored-bytes = 300000", "stored_bytes", 300_000),
    ] {
        let gateway = start(setting)?;
        let (caller, mut oldest, mut newest) = (gateway.caller(), chain(), chain());
        oldest.echo(&caller, "first")?;
        for _ in 0..20 {
            newest = chain();
            newest.echo(&caller, &long)?;
            ensure!(gateway.metric(metric)? <= most, "{metric} is over {most}");
        }
        newest.echo(&caller, "kept")?;
        oldest.and("next").send(&caller)?.failure()?.check(400, "max-stored-")?;
    }

    for name in ["max-request-bytes", "max-stored-bytes"] {
        let gateway = Launch::scripted(&format!("[gateway]\n{name} = 300000\n"))?.start()?;
        let (caller, mut growing) = (gateway.caller(), chain());
        let refusal = (0..30).find_map(|_| {
            growing = growing.and(&long);
            growing.send(&caller).map(|outcome| outcome.failure().ok()).transpose()
        });
        refusal.context("a chain grew without bound")??.check(413, name)?;
    }

    let gateway = start("stored-for = \"1s\"")?;
    let id = chain().echo(&gateway.caller(), "brief")?.id;
    let fetch = || gateway.caller().get(&format!("/v1/responses/{id}"));
    eventually(|| Failure::of(&fetch()?)?.check(404, "stored-for"))
}

pub(crate) fn slow_callers_are_cut_off() -> Result<()> {
    let settings = "[gateway]\nheader-timeout = \"2s\"\nbody-timeout = \"2s\"\n";
    let gateway = Launch::scripted(settings)?.start()?;
    let (caller, path) = (gateway.caller(), Dialect::Chat.path());
    let (mut headless, mut bodiless) = (Vec::new(), Vec::new());
    // Together they promise six times the cap on memory.
    for _ in 0..100 {
        let mut partial = caller.connect()?;
        write!(partial, "POST {path} HTTP/1.1\r\nHost: loc")?;
        headless.extend([partial, caller.connect()?]);
        bodiless.push(caller.send_raw(path, REQUEST_BYTES, "{")?);
    }
    check_it_answers(&gateway)?;
    for socket in headless {
        read_all(socket)?;
    }
    for socket in bodiless {
        let reply = read_all(socket)?;
        ensure!(reply.contains(" 408 ") && reply.contains("body-timeout"), "{reply}");
    }

    let mut dripping = caller.send_raw(path, REQUEST_BYTES, "{")?;
    dripping.set_read_timeout(Some(Duration::from_millis(100)))?;
    let mut status = [0; 12];
    eventually(|| {
        _ = dripping.write_all(b" ");
        dripping.read_exact(&mut status).context("a body that drips is still read")
    })?;
    ensure!(&status == b"HTTP/1.1 408", "{}", String::from_utf8_lossy(&status));
    Ok(())
}

pub(crate) fn a_caller_that_reads_nothing_is_cut_off() -> Result<()> {
    let gateway = Launch::scripted("[gateway]\nwrite-timeout = \"2s\"\n")?.start()?;
    // More than the sockets hold, and less than a stream may leave unread.
    let body = blank(Dialect::Chat).streamed(true).and("@@chunks 200 100000\n@@hang").body();
    let _unread = gateway.caller().begin(Dialect::Chat.path(), body.to_string())?;
    gateway.wait_for_metric("errors_total", 1)?;
    gateway.wait_for_metric("turns_running", 0)
}

pub(crate) fn a_silent_stream_is_kept_alive() -> Result<()> {
    let settings = "[gateway]\nfirst-event-wait = \"100ms\"\nkeep-alive = \"100ms\"\n";
    let gateway = Launch::scripted(settings)?.start()?;
    let signs = [r#""delta":{}"#, "event: response.in_progress", "event: ping"];
    for (dialect, sign) in Dialect::ALL.into_iter().zip(signs) {
        let body = blank(dialect).streamed(true).and("@@hang").body().to_string();
        let stream = gateway.caller().begin(dialect.path(), body)?.into_body().into_reader();
        let lines = io::BufRead::lines(io::BufReader::new(stream)).map_while(Result::ok);
        let seen = lines.filter(|line| line.contains(sign)).take(3).count();
        ensure!(seen == 3, "{dialect:?} sent {seen} keep-alives");
    }
    gateway.wait_for_metric("turns_running", 0)
}

pub(crate) fn an_agents_flood_fails_its_turn(options: Options) -> Result<()> {
    let mut gateway = Launch::scripted("")?.start()?;
    let caller = gateway.caller();
    blank(Dialect::Chat).and("@@endless").send(&caller)?.failure()?.check(502, "128 MiB")?;
    check_it_answers(&gateway)?;

    let flood = blank(Dialect::Chat).streamed(true).and("@@chunks 1000 100000");
    let unread = caller.begin(Dialect::Chat.path(), flood.body().to_string())?;
    check_it_answers(&gateway)?;
    // The turn has been cancelled once every session is at rest.
    eventually(|| {
        let is_over =
            gateway.metric("pool_sessions")? == gateway.metric("pool_resting_sessions")?;
        ensure!(is_over, "the unread turn goes on");
        Ok(())
    })?;
    reply::read(&flood, &Reply::read(unread)?)?.failure()?.check(200, "30 MiB")?;

    // A debug build takes too long to parse so much.
    if options.is_full {
        let outcome = blank(Dialect::Chat).and("@@chunks 3000 100000").send(&caller)?;
        outcome.failure()?.check(502, "256 MiB")?;
    }
    check_it_answers(&gateway)?;
    report_cost("all floods", &gateway)?;
    gateway.stop()
}

/// A conversation of so many short messages.
pub(super) fn of_length(dialect: Dialect, messages: usize) -> Conversation {
    let message = |index| match index % 2 {
        0 => Entry::User(format!("question {index}")),
        _ => Entry::Assistant(format!("answer {index}")),
    };
    Conversation { entries: (0..messages).map(message).collect(), ..blank(dialect) }
}

fn read_all(socket: impl Read) -> Result<String> {
    io::read_to_string(socket).context("the connection was not closed")
}

fn report_cost(what: &str, gateway: &Gateway) -> Result<()> {
    let (cpu, peak) = (gateway.process().cpu_time()?, gateway.process().peak_memory()?);
    println!("{what}: {cpu:.1?} of CPU, {:.0} MiB at most", mebibytes(peak));
    Ok(())
}
