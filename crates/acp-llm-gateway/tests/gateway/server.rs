//! A running gateway, and a caller of it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread::JoinHandle;
use std::time::Duration;

use acp_llm::{Agent, Client, GatewayConfig, Pool, PoolLimits};
use acp_llm_gateway::{Gateway, GatewayBuilder};
use acp_llm_testkit::ScriptedAgent;
use serde_json::Value;
use tokio::sync::oneshot;
use ureq::http::{HeaderMap, Request};

pub(crate) const KEY: &str = "the-test-key";
const PATIENCE: Option<Duration> = Some(Duration::from_secs(60));

/// It serves the agent as `scripted`, and its large model as the alias `team/big`.
pub(crate) struct Server {
    pub agent: ScriptedAgent,
    pub address: SocketAddr,
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    pub(crate) fn new() -> Self {
        Self::configured(|_| {})
    }

    pub(crate) fn configured(change: impl FnOnce(&mut GatewayConfig)) -> Self {
        Self::start(ScriptedAgent::new(), PoolLimits::default(), change)
    }

    pub(crate) fn of(agent: ScriptedAgent) -> Self {
        Self::start(agent, PoolLimits::default(), |_| {})
    }

    pub(crate) fn start(
        agent: ScriptedAgent,
        limits: PoolLimits,
        change: impl FnOnce(&mut GatewayConfig),
    ) -> Self {
        let mut config = GatewayConfig::default();
        config.first_event_wait = Duration::from_secs(60);
        change(&mut config);
        let pool = Pool::new(limits);
        let client = Client::builder(Agent::command(agent.command())).plain().pool(pool.clone());
        let client = client.state_dir(agent.dir().join("state"));
        let gateway = Gateway::builder(pool, KEY)
            .agent("scripted", client.clone().build().unwrap())
            .alias("team/big", client.model("large").build().unwrap())
            .config(config);
        Self::serving(agent, gateway)
    }

    pub(crate) fn serving(agent: ScriptedAgent, gateway: GatewayBuilder) -> Self {
        let gateway = gateway.build().unwrap();
        let runtime = super::runtime();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let (stop, stopped) = oneshot::channel();
        let serve = move || runtime.block_on(gateway.serve(listener, async { _ = stopped.await }));
        Self { agent, address, stop: Some(stop), thread: Some(std::thread::spawn(serve)) }
    }

    pub(crate) fn begin_to_stop(&mut self) {
        self.stop.take();
    }

    pub(crate) fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, &[], &body.to_string())
    }

    pub(crate) fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], "")
    }

    /// `headers` go over those of a proper request; an empty value leaves one out.
    pub(crate) fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Reply {
        let bearer = format!("Bearer {KEY}");
        let usual = [("authorization", bearer.as_str()), ("content-type", "application/json")];
        let kept = usual.iter().filter(|(name, _)| headers.iter().all(|given| given.0 != *name));
        let request =
            Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        let request = (kept.chain(headers).filter(|(_, value)| !value.is_empty()))
            .fold(request, |request, (name, value)| request.header(*name, *value));
        let config = ureq::config::Config::builder().proxy(None).http_status_as_error(false);
        let caller = config.timeout_global(PATIENCE).build().new_agent();
        let reply = match method {
            "POST" => caller.run(request.body(body).unwrap()),
            _ => caller.run(request.body(()).unwrap()),
        };
        let (head, body) = reply.unwrap().into_parts();
        Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            body: Box::new(BufReader::new(body.into_reader())),
        }
    }

    /// A connection on which exactly `text` has been sent.
    pub(crate) fn raw(&self, text: &str) -> TcpStream {
        let mut socket = TcpStream::connect(self.address).unwrap();
        socket.set_read_timeout(PATIENCE).unwrap();
        socket.write_all(text.as_bytes()).unwrap();
        socket
    }

    /// The start of a request, up to the header that gives its body's length.
    pub(crate) fn raw_head(path: &str) -> String {
        format!(
            "POST {path} HTTP/1.1\r\nhost: localhost\r\nx-api-key: {KEY}\r\n\
             content-type: application/json\r\nconnection: close\r\n"
        )
    }

    /// Posts, and waits until the agent has the prompt, but not for the reply.
    pub(crate) fn post_and_leave_open(&self, path: &str, body: &Value) -> TcpStream {
        let (head, body) = (Self::raw_head(path), body.to_string());
        let socket = self.raw(&format!("{head}content-length: {}\r\n\r\n{body}", body.len()));
        self.agent.wait_for(|frame| frame["method"] == "session/prompt");
        socket
    }

    /// The blocks of the last prompt that the agent got.
    pub(crate) fn last_prompt(&self) -> Value {
        self.agent.received_method("session/prompt").pop().unwrap()["params"]["prompt"].take()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.begin_to_stop();
        _ = self.thread.take().map(JoinHandle::join);
    }
}

pub(crate) struct Reply {
    pub status: u16,
    headers: HeaderMap,
    body: Box<dyn BufRead>,
}

impl Reply {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub(crate) fn text(self) -> String {
        read_all(self.body)
    }

    #[track_caller]
    pub(crate) fn json(self) -> Value {
        self.expect(200)
    }

    #[track_caller]
    pub(crate) fn expect(self, wanted: u16) -> Value {
        assert_eq!(self.header("content-type"), Some("application/json"));
        let (status, text) = (self.status, self.text());
        assert_eq!(status, wanted, "{text}");
        serde_json::from_str(&text).unwrap()
    }

    /// The error, whose message must hold `words`.
    #[track_caller]
    pub(crate) fn fails(self, status: u16, words: &str) -> Value {
        let error = self.expect(status)["error"].take();
        assert!(error["message"].as_str().unwrap().contains(words), "{error}");
        error
    }

    /// The data of each event. Chat's closing marker is a string.
    #[track_caller]
    pub(crate) fn events(self) -> impl Iterator<Item = Value> {
        if self.header("content-type") != Some("text/event-stream") {
            panic!("no stream: {}", self.text());
        }
        let mut name = None;
        self.body.lines().map(Result::unwrap).filter_map(move |line| {
            let (field, value) = line.split_once(": ")?;
            if field == "event" {
                name = Some(value.to_owned());
                return None;
            }
            let data: Value = match value {
                "[DONE]" => value.into(),
                _ => serde_json::from_str(value).unwrap(),
            };
            assert_eq!((field, name.take().as_deref()), ("data", data["type"].as_str()));
            Some(data)
        })
    }
}

pub(crate) fn read_all(mut from: impl Read) -> String {
    let mut text = String::new();
    from.read_to_string(&mut text).unwrap();
    text
}

/// The string at `pointer` in each of `values` that has one.
pub(crate) fn strings<'a>(values: &'a [Value], pointer: &str) -> Vec<&'a str> {
    values.iter().filter_map(|value| value.pointer(pointer)?.as_str()).collect()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn with(mut body: Value, more: Value) -> Value {
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

/// The notices of a reply, as one text.
pub(crate) fn notices(reply: &Value) -> String {
    strings(list(&reply["acp_llm"]["notices"]), "").join("\n")
}
