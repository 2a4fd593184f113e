//! Rig's request as the library's.

use acp_llm::{Format, Request, Tool, ToolChoice};
use rig_core::completion::{CompletionRequest, ReplayTarget, ToolDefinition};
use rig_core::error::EncodeError;
use rig_core::message::ToolChoice as RigChoice;
use rig_core::wire::Mode;

use crate::{AcpWire, messages, options};

pub(crate) fn translate(
    wire: &AcpWire,
    mut given: CompletionRequest,
    mode: Mode,
) -> Result<Request, EncodeError> {
    let history = std::mem::take(&mut given.chat_history).into_iter().map(messages::translate);
    let mut request = Request::from(history.collect::<Result<Vec<_>, _>>()?);
    if let Some(model) = given.model.as_deref().filter(|model| *model != wire.model()) {
        request = request.model(model);
    }
    if let Some(tokens) = given.max_tokens {
        request = request.max_tokens(tokens);
    }
    if let Some(schema) = given.output_schema.take() {
        request = request.format(Format::Schema(schema.to_value()));
    }
    // Nobody reads the pieces, so the agent can be asked again for JSON that is not valid.
    if mode == Mode::Unary {
        request = request.whole_text();
    }
    request = options::apply(wire, &given, request)?;
    let choice = choose(given.tool_choice.unwrap_or_default(), &mut given.tools)?;
    let tools = given.tools.into_iter();
    let tools = tools.map(|tool| Tool::new(tool.name, tool.description, tool.parameters));
    Ok(request.tools(tools).tool_choice(choice))
}

/// A choice among several tools is a required call with only those on offer.
fn choose(choice: RigChoice, tools: &mut Vec<ToolDefinition>) -> Result<ToolChoice, EncodeError> {
    let names = match choice {
        RigChoice::Auto => return Ok(ToolChoice::Auto),
        RigChoice::None => return Ok(ToolChoice::None),
        RigChoice::Required => return Ok(ToolChoice::Required),
        RigChoice::Specific { function_names } => function_names,
    };
    if let [name] = names.as_slice() {
        return Ok(ToolChoice::Named(name.to_string()));
    }
    tools.retain(|tool| names.contains(&tool.name));
    match names.iter().find(|name| tools.iter().all(|tool| tool.name != **name)) {
        Some(name) => Err(EncodeError::request(format!(
            "the chosen tool \"{name}\" is not among the tools; add it, or leave it out of the choice"
        ))),
        None => Ok(ToolChoice::Required),
    }
}
