//! The scripted model. Each API's module reads a request into a `Conversation` and writes `Piece`s back.

mod anthropic;
mod chat;
mod conversation;
mod gemini;
mod plan;
mod responses;
mod server;
mod subscription;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

pub use self::subscription::Subscription;
use self::subscription::Window;
use crate::replies::Replies;
use crate::{lock, wait};

const INPUT_TOKENS: u64 = 100;
const CACHED_TOKENS: u64 = 40;
const OUTPUT_TOKENS: u64 = 7;
const REASONING_TOKENS: u64 = 3;

/// A model API that the scripted model speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// Anthropic Messages.
    Messages,
    /// OpenAI Responses.
    Responses,
    /// OpenAI Chat Completions.
    Chat,
    /// Gemini `generateContent`.
    Gemini,
}

/// A request that the scripted model received.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelRequest {
    /// The path, without the query.
    pub path: String,
    /// The API, unless the request asked for no answer: a token count or a list of models, say.
    pub api: Option<Api>,
    /// The API key that came with it, in `x-api-key`.
    pub api_key: Option<String>,
    /// The token that came with it, in `Authorization: Bearer`. OpenAI's API takes a key there too.
    pub bearer: Option<String>,
    /// The size of the body, decompressed.
    pub bytes: usize,
    /// The body; null if it was not JSON.
    pub body: Value,
    /// Whether the agent asked for its own ends, such as a title. Such a request plays no script.
    pub side: bool,
    /// Whether the agent hung up before the reply was complete.
    pub dropped: bool,
}

/// A model server on loopback that does what the `@@verb` lines of the prompt say.
///
/// It takes no more connections once it is dropped.
#[derive(Debug)]
pub struct ScriptedModel {
    url: String,
    log: Arc<Log>,
    state: Arc<State>,
    server: JoinHandle<()>,
}

impl ScriptedModel {
    /// Starts on a free port, in the current Tokio runtime.
    ///
    /// # Panics
    /// If there is no loopback interface.
    pub async fn start() -> Self {
        Self::start_on(0, None).await.expect("a free port on loopback")
    }

    /// Starts on `port` (0 for a free one), and appends each request to `log` as a line of JSON.
    pub async fn start_on(port: u16, log: Option<&Path>) -> io::Result<Self> {
        Self::start_with_replies(port, log, None).await
    }

    /// As [`start_on`](Self::start_on), with a file of scripts for prompts that have no directives.
    pub async fn start_with_replies(
        port: u16,
        log: Option<&Path>,
        replies: Option<&Path>,
    ) -> io::Result<Self> {
        let replies = replies.map(Replies::read).transpose().map_err(io::Error::other)?;
        let file = log.map(|path| File::options().create(true).append(true).open(path));
        let log = Arc::new(Log { requests: Mutex::default(), file: file.transpose()? });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let state = Arc::new(State { replies: replies.unwrap_or_default(), ..State::default() });
        let serving = server::serve(listener, log.clone(), state.clone());
        Ok(Self { url, server: tokio::spawn(serving), log, state })
    }

    /// From now on a request counts as a token for every four bytes of its body. One of more than
    /// `tokens` is refused, in the words of its API.
    pub fn limit_context(&self, tokens: u64) {
        *lock(&self.state.context) = Some(tokens);
    }

    /// From now on a request that is made on a Claude or a ChatGPT login meets this plan.
    pub fn play(&self, subscription: Subscription) {
        *lock(&self.state.window) = Some(Window::begin(subscription));
    }

    /// `http://127.0.0.1:PORT`. Any prefix, such as `/v1`, may be added.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Every request so far, in order.
    pub fn requests(&self) -> Vec<ModelRequest> {
        lock(&self.log.requests).clone()
    }

    /// Waits until a request matches, and returns the first that does.
    ///
    /// # Panics
    /// After 30 seconds.
    pub async fn wait_for(&self, matches: impl Fn(&ModelRequest) -> bool) -> ModelRequest {
        let find = || lock(&self.log.requests).iter().find(|request| matches(request)).cloned();
        wait::yielding(wait::PATIENCE, find).await.unwrap_or_else(|| {
            let paths: Vec<_> = self.requests().into_iter().map(|request| request.path).collect();
            panic!("the scripted model received no matching request among {paths:?}")
        })
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        self.server.abort();
    }
}

#[derive(Debug, Default)]
struct State {
    replies: Replies,
    /// The `once` lines that have been played.
    played: Mutex<HashSet<String>>,
    context: Mutex<Option<u64>>,
    window: Mutex<Option<Window>>,
}

#[derive(Debug)]
struct Log {
    requests: Mutex<Vec<ModelRequest>>,
    file: Option<File>,
}

impl Log {
    fn add(&self, request: ModelRequest) -> usize {
        let mut requests = lock(&self.requests);
        let index = requests.len();
        self.write(|| {
            let api = request.api.map(|api| format!("{api:?}").to_lowercase());
            let ModelRequest { path, api_key, bearer, bytes, side, body, .. } = &request;
            json!({
                "index": index, "path": path, "api": api, "api_key": api_key, "bearer": bearer,
                "bytes": bytes, "side": side, "body": body,
            })
        });
        requests.push(request);
        index
    }

    fn mark_dropped(&self, index: usize) {
        lock(&self.requests)[index].dropped = true;
        self.write(|| json!({"index": index, "dropped": true}));
    }

    fn write(&self, record: impl FnOnce() -> Value) {
        if let Some(mut file) = self.file.as_ref()
            && let Err(error) = file.write_all((record().to_string() + "\n").as_bytes())
        {
            eprintln!("scripted-model: could not write the log: {error}");
        }
    }
}

/// Turns the pieces of a reply into one API's events, and into its unstreamed body.
trait Writer: Send {
    fn start(&mut self) -> Vec<Value>;
    fn piece(&mut self, piece: &plan::Piece) -> Vec<Value>;
    /// The event by which this API gives up in mid-stream.
    fn overload(&mut self) -> Value;
    /// The last events, and the whole reply.
    fn finish(&mut self, finish: plan::Finish) -> (Vec<Value>, Value);
}

fn new_id(prefix: &str) -> String {
    static SERIAL: AtomicU64 = AtomicU64::new(1);
    format!("{prefix}_{}x{}", std::process::id(), SERIAL.fetch_add(1, Ordering::Relaxed))
}

/// Adds to the string in `slot`, which may still be null.
fn append(slot: &mut Value, text: &str) {
    match slot {
        Value::String(string) => string.push_str(text),
        _ => *slot = text.into(),
    }
}
