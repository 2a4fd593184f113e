//! Two gateways behind nginx, with `deploy/nginx.conf`.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::{ChildStdout, Command, Stdio};
use std::thread;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;
use ureq::http::{HeaderMap, HeaderName};

use super::blank;
use crate::conversation::{Conversation, Dialect, Entry};
use crate::gateway::{Gateway, Launch};
use crate::http::{KEY, PATIENCE, Post, Reply};
use crate::processes::{Owned, Signal};
use crate::reply::Failure;
use crate::soak::told;
use crate::{eventually, joined};

const NAME: &str = "llm.example.com";
const PORT: u16 = 8443;
const REPLICA_PORTS: [u16; 2] = [4747, 4748];

struct Cluster {
    replicas: [Gateway; 2],
    _nginx: Owned,
    files: TempDir,
}

/// curl, over TLS.
struct Visitor<'a> {
    cluster: &'a Cluster,
    affinity: Option<usize>,
}

pub(crate) fn conversations_outlive_their_replica() -> Result<()> {
    let cluster = Cluster::start()?;
    let (visitor, mut talks, mut loops) = (cluster.visitor(None), Vec::new(), Vec::new());
    for (dialect, is_streamed) in Dialect::ALL.into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let mut talk = blank(dialect).streamed(is_streamed).with_tools(1);
        talk.echo(&visitor, &format!("{dialect:?} {is_streamed}"))?;
        let mut in_loop = talk.clone();
        let asked = in_loop.ask(&visitor, r#"@@tool lookup {"key":"a"}"#)?;
        ensure!(asked.continuity == "reused", "affinity did not keep the session");
        let id = asked.calls.first().context("no tool was called")?.id.clone();
        in_loop.entries.push(Entry::Results(vec![(id, "found".into())]));
        talk.echo(&visitor, "second")?;
        talks.push(talk);
        loops.push(in_loop);
    }
    let (used, _) = cluster.by_use("turns_total")?;
    kill(used)?;
    for talk in &mut talks {
        ensure!(talk.echo(&visitor, "third")?.continuity == "transcript", "no session was lost");
    }
    for in_loop in &mut loops {
        let answer = in_loop.send(&visitor)?.answer()?;
        ensure!(answer.text == "RESULT found" && answer.calls.is_empty(), "{answer:?}");
    }
    for conversation in talks.iter().chain(&loops).map(|it| it.and("@@history")) {
        told::check_report(&conversation, &conversation.clone().send(&visitor)?.answer()?.text)?;
    }
    Ok(())
}

pub(crate) fn a_rolling_restart_refuses_nothing() -> Result<()> {
    let mut cluster = Cluster::start()?;
    for (at, port) in REPLICA_PORTS.into_iter().enumerate() {
        cluster.replicas[at].process().signal(Signal::TERM)?;
        cluster.replicas[at].child.0.wait()?;
        for affinity in 0..12 {
            blank(Dialect::Chat).echo(&cluster.visitor(Some(affinity)), "meanwhile")?;
        }
        cluster.replicas[at] = start_replica(port)?;
    }
    Ok(())
}

pub(crate) fn stored_responses_are_found() -> Result<()> {
    let cluster = Cluster::start()?;
    for affinity in (0..12).map(Some).chain([None]) {
        let mut chain = Conversation { is_chained: true, ..blank(Dialect::Responses) };
        for text in ["one", "two", "three"] {
            chain.echo(&cluster.visitor(affinity), text)?;
        }
    }
    for replica in &cluster.replicas {
        ensure!(replica.metric("stored_responses")? > 0, "one replica got every conversation");
    }
    Ok(())
}

pub(crate) fn streams_pass_at_once() -> Result<()> {
    let cluster = Cluster::start()?;
    let visitor = cluster.visitor(None);
    // Past nginx's own limit of 1 MB.
    blank(Dialect::Chat).ask(&visitor, &"word ".repeat(1 << 20))?;
    for dialect in Dialect::ALL {
        let body = blank(dialect).streamed(true).and("@@chunk early\n@@hang").body();
        let (curl, output) = visitor.begin(dialect.path(), &body)?;
        let mut lines = BufReader::new(output).lines().map_while(Result::ok);
        ensure!(lines.any(|line| line.contains("early")), "the stream was held back");
        let (busy, _) = cluster.by_use("turns_running")?;
        drop(curl);
        busy.wait_for_metric("turns_running", 0)?;
    }
    Ok(())
}

pub(crate) fn a_sent_request_is_not_sent_again() -> Result<()> {
    let cluster = Cluster::start()?;
    let (path, body) = (Dialect::Chat.path(), blank(Dialect::Chat).and("@@hang").body());
    let (reply, other) = thread::scope(|scope| {
        let request = scope.spawn(|| cluster.visitor(None).post(path, &body));
        let (busy, other) = eventually(|| cluster.by_use("turns_running"))?;
        kill(busy)?;
        joined(request).map(|reply| (reply, other))
    })?;
    Failure::of(&reply)?.check(502, "replica")?;
    ensure!(reply.header("x-should-retry") == Some("false"), "an SDK would send it again");
    ensure!(!other.log()?.contains("POST"), "nginx sent it to the other replica");

    kill(other)?;
    let reply = cluster.visitor(None).post(path, &body)?;
    Failure::of(&reply)?.check(502, "replica")?;
    ensure!(reply.header("x-should-retry") == Some("true"), "an unsent request may be repeated");
    Ok(())
}

pub(crate) fn no_connection_to_a_replica_is_kept() -> Result<()> {
    let cluster = Cluster::start()?;
    cluster.replicas.iter().try_for_each(kill)?;
    let stand_in = TcpListener::bind(("127.0.0.1", REPLICA_PORTS[0]))?;
    let _request = cluster.visitor(None).begin(Dialect::Chat.path(), &Value::Null)?;
    let lines = BufReader::new(stand_in.accept()?.0).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    ensure!(head.iter().any(|line| line == "Connection: close"), "nginx would keep it: {head:?}");
    Ok(())
}

fn start_replica(port: u16) -> Result<Gateway> {
    let settings = format!("[gateway]\nallowed-hosts = [\"{NAME}\"]\n");
    Launch { port, ..Launch::scripted(&settings)? }.start()
}

fn kill(replica: &Gateway) -> Result<()> {
    replica.process().signal(Signal::KILL)?;
    eventually(|| replica.caller().connect().err().map(drop).context("it still listens"))
}

impl Cluster {
    fn start() -> Result<Self> {
        let [one, other] = REPLICA_PORTS.map(start_replica);
        let (replicas, files) = ([one?, other?], TempDir::new()?);
        let made = Command::new("openssl")
            .args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1".split(' '))
            .args([
                "-keyout",
                "key.pem",
                "-out",
                "certificate.pem",
                "-subj",
                &format!("/CN={NAME}"),
            ])
            .args(["-addext", &format!("subjectAltName=DNS:{NAME}")])
            .current_dir(files.path())
            .output()?;
        ensure!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));

        let shipped = include_str!("../../../../deploy/nginx.conf")
            .replace("/etc/acp-llm/", "")
            .replace("listen 443", &format!("listen 127.0.0.1:{PORT}"));
        let places = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let places = places.map(|name| format!("{name}_temp_path {name};")).concat();
        let config = files.path().join("nginx.conf");
        // Without a master process it changes no user, but it looks the names up.
        let main =
            "daemon off; master_process off; user root root; pid pid; error_log errors; events {}";
        fs::write(&config, format!("{main} http {{ access_log off; {places}\n{shipped} }}"))?;
        let mut command = Command::new("nginx");
        command.args(["-e", "errors", "-p"]).arg(files.path()).arg("-c").arg(config);
        let nginx = Owned::spawn(&mut command)?;
        eventually(|| TcpStream::connect(("127.0.0.1", PORT)).context("nginx does not listen"))?;
        Ok(Self { replicas, _nginx: nginx, files })
    }

    fn visitor(&self, affinity: Option<usize>) -> Visitor<'_> {
        Visitor { cluster: self, affinity }
    }

    /// The only replica for which `metric` is not zero, and the other.
    fn by_use(&self, metric: &str) -> Result<(&Gateway, &Gateway)> {
        let [one, other] = &self.replicas;
        let is_used = (one.metric(metric)? > 0, other.metric(metric)? > 0);
        ensure!(is_used.0 != is_used.1, "{metric} is not zero on both replicas, or on neither");
        Ok(if is_used.0 { (one, other) } else { (other, one) })
    }
}

impl Visitor<'_> {
    fn begin(&self, path: &str, body: &Value) -> Result<(Owned, ChildStdout)> {
        let files = self.cluster.files.path();
        fs::write(files.join("body"), body.to_string())?;
        let mut command = Command::new("curl");
        command.args(
            "-sS --include --no-buffer --cacert certificate.pem --data-binary @body".split(' '),
        );
        command.args(["--max-time", &PATIENCE.as_secs().to_string()]);
        command.args(["--resolve", &format!("{NAME}:{PORT}:127.0.0.1"), "-H", "Expect:"]);
        command.args(["-H", &format!("x-api-key: {KEY}"), "-H", "Content-Type: application/json"]);
        if let Some(affinity) = self.affinity {
            command.args(["-H", &format!("X-Affinity: conversation-{affinity}")]);
        }
        command
            .arg(format!("https://{NAME}:{PORT}{path}"))
            .current_dir(files)
            .stdout(Stdio::piped());
        let mut curl = Owned::spawn(&mut command)?;
        let output = curl.0.stdout.take().context("no stdout")?;
        Ok((curl, output))
    }
}

impl Post for Visitor<'_> {
    fn post(&self, path: &str, body: &Value) -> Result<Reply> {
        let (_curl, output) = self.begin(path, body)?;
        let output = io::read_to_string(output)?;
        let (head, body) = output.split_once("\r\n\r\n").context("nginx sent no reply")?;
        let status = head.split(' ').nth(1).context("no status")?.parse()?;
        let mut headers = HeaderMap::new();
        for (name, value) in head.lines().filter_map(|line| line.split_once(": ")) {
            headers.insert(name.parse::<HeaderName>()?, value.parse()?);
        }
        Ok(Reply { status, headers, body: body.into() })
    }
}
