//! The Rig provider, called as a model.

use acp_llm::ClientBuilder;
use acp_llm_rig::AcpModel;
use anyhow::Result;
use futures_util::TryStreamExt;
use rig_core::completion::{CompletionRequest, ToolDefinition};
use rig_core::message::{Message, ToolName, ToolResultContent, UserContent};
use rig_core::streaming::{Item, StreamEvent};
use tokio::runtime::Handle;

use super::library::{background_runtime, run_on};
use crate::turn::{Reply, Rows, Stopwatch, Subject, TOOL_RESULT, Turn};

pub(super) struct Rig {
    model: AcpModel,
    runtime: Handle,
}

impl Rig {
    pub(super) fn new(client: ClientBuilder) -> Result<Self> {
        let model = acp_llm_rig::from_client(client.plain().build()?);
        Ok(Self { model, runtime: background_runtime()? })
    }
}

fn request(turn: &Turn) -> Result<CompletionRequest> {
    let mut content = vec![UserContent::text(&turn.prompt)];
    content.extend(turn.png().map(|png| UserContent::image_raw(png, None, None)));
    let mut request = CompletionRequest::new(content);
    let earlier = turn.history.iter();
    let earlier =
        earlier.flat_map(|(asked, said)| [Message::user(asked), Message::assistant(said)]);
    request.chat_history.splice(..0, earlier);
    for (name, about, schema) in turn.tools() {
        request.tools.push(ToolDefinition::new(ToolName::new(name)?, about, schema));
    }
    request.output_schema = turn.object.then(|| schemars::schema_for!(Rows));
    Ok(request)
}

async fn streamed(model: AcpModel, request: CompletionRequest) -> Result<Reply> {
    let mut watch = Stopwatch::start()?;
    let mut items = model.stream(request)?;
    while let Some(item) = items.try_next().await? {
        match &item {
            Item::Event(StreamEvent::Text { text, .. }) => watch.text(text),
            Item::Event(StreamEvent::Reasoning { text, .. }) => watch.reply.details.push_str(text),
            _ => watch.reply.details.extend(acp_llm_rig::activity_update(&item).map(|it| it.title)),
        }
    }
    watch.stop()
}

async fn called(model: AcpModel, mut request: CompletionRequest) -> Result<Reply> {
    let mut watch = Stopwatch::start()?;
    loop {
        let again = (!request.tools.is_empty()).then(|| request.clone());
        let response = model.call(request).await?;
        let result = || vec![ToolResultContent::text(TOOL_RESULT)];
        let results: Vec<_> = response.tool_calls().map(|call| call.result(result())).collect();
        let Some(again) = again.filter(|_| !results.is_empty()) else {
            watch.text(&response.text());
            return watch.stop();
        };
        request = again;
        request.chat_history.extend(response.message());
        request.chat_history.push(Message::tool_results(results));
    }
}

impl Subject for Rig {
    fn take(&mut self, turn: &Turn) -> Result<Reply> {
        let (model, request) = (self.model.clone(), request(turn)?);
        if turn.stream {
            run_on(&self.runtime, streamed(model, request))
        } else {
            run_on(&self.runtime, called(model, request))
        }
    }
}
