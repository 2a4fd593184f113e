//! The library, async and blocking.

use acp_llm::{
    Client, ClientBuilder, Event, Format, Message, Part, Request, Response, Tool, ToolResult,
};
use anyhow::{Context, Result, ensure};
use tokio::runtime::{Builder, Handle, Runtime};

use crate::turn::{Reply, Rows, Stopwatch, Subject, TOOL_RESULT, Turn};

/// A runtime of one thread that goes on between turns, as that of a running program does.
pub(crate) fn background_runtime() -> Result<Handle> {
    let runtime: Runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    Ok(handle)
}

pub(super) fn run_on(
    runtime: &Handle,
    turn: impl Future<Output = Result<Reply>> + Send + 'static,
) -> Result<Reply> {
    runtime.block_on(runtime.spawn(turn))?
}

/// The messages of a turn, as its tool calls add to them.
struct Conversation {
    messages: Vec<Message>,
    tools: Vec<Tool>,
    format: Format,
    stop: Vec<String>,
}

impl Conversation {
    fn of(turn: &Turn) -> Self {
        let earlier = turn.history.iter();
        let earlier =
            earlier.flat_map(|(asked, said)| [Message::user(asked), Message::assistant(said)]);
        let mut last = Message::user(&turn.prompt);
        if let Some(png) = turn.png() {
            last = last.with(Part::image("image/png", png));
        }
        let tools = turn.tools().map(|(name, about, schema)| Tool::new(name, about, schema));
        let format = if turn.object { Format::of::<Rows>() } else { Format::Text };
        let messages = earlier.chain([last]).collect();
        Self { messages, tools: tools.collect(), format, stop: turn.stop.clone() }
    }

    fn request(&mut self) -> Request {
        let is_needed_again = !self.tools.is_empty();
        let messages = if is_needed_again {
            self.messages.clone()
        } else {
            std::mem::take(&mut self.messages)
        };
        Request::from(messages)
            .tools(self.tools.clone())
            .format(self.format.clone())
            .stop(&self.stop)
    }

    /// Whether the turn is over; if not, its calls have been answered.
    fn ends_with(&mut self, response: &Response, watch: &mut Stopwatch) -> bool {
        if response.tool_calls.is_empty() {
            if watch.reply.text.is_empty() {
                watch.text(&response.text);
            }
            watch.reply.details.push_str(&response.reasoning);
            watch.reply.details.extend(response.activity.iter().map(|it| it.title.as_str()));
            return true;
        }
        let results = response.tool_calls.iter().map(|call| ToolResult::new(&call.id, TOOL_RESULT));
        self.messages.extend([response.message(), Message::tool_results(results)]);
        false
    }
}

fn read(event: Event, watch: &mut Stopwatch) -> Option<Response> {
    match event {
        Event::Text(text) => watch.text(&text),
        Event::Finished(response) => return Some(*response),
        _ => {}
    }
    None
}

pub(super) struct Library {
    client: Client,
    runtime: Handle,
}

impl Library {
    pub(super) fn new(client: ClientBuilder) -> Result<Self> {
        Ok(Self { client: client.build()?, runtime: background_runtime()? })
    }
}

impl Subject for Library {
    fn take(&mut self, turn: &Turn) -> Result<Reply> {
        let (client, mut conversation) = (self.client.clone(), Conversation::of(turn));
        let session = turn.session.as_ref().map(|name| client.session(name));
        let (stream, object) = (turn.stream, turn.object);
        run_on(&self.runtime, async move {
            let mut watch = Stopwatch::start()?;
            loop {
                let request = conversation.request();
                let response = if let Some(session) = &session {
                    session.generate(request).await?
                } else if object {
                    growing_object(&client, request).await?
                } else if stream {
                    let (mut events, mut last) = (client.stream(request), None);
                    while let Some(event) = events.next().await {
                        last = read(event?, &mut watch);
                    }
                    last.context("the stream had no response")?
                } else {
                    client.generate(request).await?
                };
                if conversation.ends_with(&response, &mut watch) {
                    return watch.stop();
                }
            }
        })
    }
}

async fn growing_object(client: &Client, request: Request) -> Result<Response> {
    let (mut object, mut seen) = (client.stream_object::<Rows>(request), 0);
    while let Some(partial) = object.next().await? {
        seen = partial["rows"].as_array().map_or(0, Vec::len);
    }
    let whole = object.finish().await?;
    ensure!(seen == whole.value.rows.len(), "the last partial value had only {seen} rows");
    Ok(whole.response)
}

pub(super) struct Blocking(pub acp_llm::blocking::Client);

impl Subject for Blocking {
    fn take(&mut self, turn: &Turn) -> Result<Reply> {
        let mut conversation = Conversation::of(turn);
        let mut watch = Stopwatch::start()?;
        loop {
            let request = conversation.request();
            let response = if let Some(name) = &turn.session {
                self.0.session(name).generate(request)?
            } else if turn.stream {
                let mut last = None;
                for event in self.0.stream(request) {
                    last = read(event?, &mut watch);
                }
                last.context("the stream had no response")?
            } else {
                self.0.generate(request)?
            };
            if conversation.ends_with(&response, &mut watch) {
                return watch.stop();
            }
        }
    }
}
