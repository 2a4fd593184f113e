//! The traits by which Rig knows a provider.

use acp_llm::{Client, Event, Request};
use futures_util::TryStreamExt;
use rig_core::completion::options::{OptionFields, OptionMap};
use rig_core::completion::{Accepts, CompletionRequest, ProviderCapabilities, ReplayTarget};
use rig_core::driver::{Exchange, Opened, Opening, Transport};
use rig_core::error::EncodeError;
use rig_core::message::Api;
use rig_core::operation::Completion;
use rig_core::wire::{Capabilities, Descriptor, Mode, Wire};

use crate::reply::{RawResponse, ReplyDecoder};
use crate::{error, options, request};

const PROVIDER: &str = "acp-llm";

/// The half of an [`AcpModel`](crate::AcpModel) that translates requests and events.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AcpWire {
    /// Stands for the client's model, which is unknown until the agent runs. With no model id,
    /// Rig would take our own answers for another model's and rewrite them, and no session would
    /// match its history.
    agent: String,
}

impl AcpWire {
    pub(crate) fn new(client: &Client) -> Self {
        Self { agent: client.agent().into() }
    }
}

impl Wire for AcpWire {
    type Op = Completion;
    type Payload = Request;
    type Frame = Event;
    type Decoder<'id> = ReplyDecoder;
    type Reassembler = RawResponse;

    fn describe(&self) -> Descriptor<'_> {
        // Together these make an extractor ask for JSON, not for a call of a `submit` tool that
        // it never answers. The turn then ends, with its usage, and the agent needs no MCP.
        let capabilities = ProviderCapabilities::new()
            .with_native_output_tool_composition(true)
            .with_forced_tool_choice_rejected(true);
        Descriptor::new(PROVIDER)
            .model(self.model())
            .capabilities(Capabilities::completion(capabilities))
            .replay(self)
    }

    fn encode(&self, request: CompletionRequest, mode: Mode) -> Result<Request, EncodeError> {
        request::translate(self, request, mode)
    }

    fn decoder<'id>(&self) -> Self::Decoder<'id> {
        ReplyDecoder::default()
    }
}

impl ReplayTarget for AcpWire {
    fn api(&self) -> Api {
        Api::from_static("acp")
    }

    fn provider(&self) -> &str {
        PROVIDER
    }

    fn model(&self) -> &str {
        &self.agent
    }

    // What an agent cannot take is then the library's error, where Rig would drop it in silence.
    fn accepts(&self, _model: &str) -> Accepts {
        Accepts::ALL
    }

    // A transcript can hold earlier tool calls even when the request offers no tools.
    fn declares_tools(&self, _request: &CompletionRequest) -> bool {
        true
    }

    fn map_options(&self, _request: &CompletionRequest, fields: OptionFields<'_>) -> OptionMap {
        options::map(fields)
    }
}

impl Transport<AcpWire> for Client {
    fn send(&self, request: Request, _exchange: Exchange) -> Opening<Event> {
        let client = self.clone();
        // A turn begins when its stream is made, and Rig sends nothing before the first poll.
        Opening::new(async move { Ok(Opened::new(client.stream(request).map_err(error::report))) })
    }
}
