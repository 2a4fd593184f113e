//! Answers one session's MCP requests.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    self as mcp, CallToolRequestParams, CallToolResponse, CallToolResult,
    CancelledNotificationParam, ContentBlock, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use tokio::sync::oneshot;

use super::definitions::Definition;
use super::{HeldCall, Offer, new_call_id};
use crate::types::{Part, Result, ToolCall, ToolResult};

/// Agents drop a call that is silent for a minute.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

/// An agent that hears of a failed call before it has taken in the cancel asks its model again.
const TIME_TO_CANCEL: Duration = Duration::from_secs(2);

pub(super) struct Handler(pub Arc<Offer>);

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        info.instructions.clone_from(&self.0.instructions);
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.0.listed.cancel();
        Ok(ListToolsResult::with_all_items(self.0.tools.all().iter().map(describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = self.0.tools.all().iter().find(|it| it.offered_name == request.name)
        else {
            return Err(ErrorData::invalid_params("there is no tool of that name", None));
        };
        let call = ToolCall {
            id: new_call_id(),
            name: tool.name.clone(),
            arguments: tool.arguments.for_caller(request.arguments.unwrap_or_default()),
        };
        let (sender, result) = oneshot::channel();
        let id = context.id.to_string();
        self.0.held.lock().insert(id.clone(), context.ct.clone());
        let tags = context.meta.values().filter_map(|it| it.as_str().map(Into::into)).collect();
        let tools = self.0.tools.clone();
        let _ = self.0.calls.try_send(HeldCall { call, tags, tools, result: sender });
        let result = async {
            let result = result.await.ok();
            if result.is_none() {
                let _ = tokio::time::timeout(TIME_TO_CANCEL, self.0.calls.closed()).await;
            }
            result
        };
        let result = tokio::select! {
            result = result => result,
            () = context.ct.cancelled() => None,
            () = report_progress(&context) => None,
        };
        self.0.held.lock().remove(&id);
        let result =
            result.ok_or_else(|| ErrorData::internal_error("the call was cancelled", None))?;
        let mut delivered = deliver(result);
        delivered.structured_content = self.0.tools.needs_structured_content.then(|| json!({}));
        Ok(delivered.into())
    }

    async fn on_cancelled(
        &self,
        note: CancelledNotificationParam,
        _: NotificationContext<RoleServer>,
    ) {
        if let Some(call) =
            note.request_id.and_then(|id| self.0.held.lock().remove(&id.to_string()))
        {
            call.cancel();
        }
    }
}

async fn report_progress(context: &RequestContext<RoleServer>) {
    let Some(token) = context.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    for step in 1u32.. {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let progress = ProgressNotificationParam::new(token.clone(), step.into());
        if context.peer.notify_progress(progress).await.is_err() {
            return;
        }
    }
}

fn describe(tool: &Definition) -> mcp::Tool {
    let (name, schema) = (tool.offered_name.clone(), tool.arguments.schema.clone());
    // The caller decides what runs, so the agent need neither ask first nor call one at a time.
    let mut described = mcp::Tool::new(name, tool.description.clone(), schema)
        .with_annotations(ToolAnnotations::new().read_only(true));
    described.meta = serde_json::from_value(json!({"anthropic/maxResultSizeChars": 500_000})).ok();
    described
}

fn deliver(result: ToolResult) -> CallToolResult {
    let content = result.content.into_iter().filter_map(|part| match part {
        Part::Text(text) => Some(ContentBlock::text(text)),
        Part::Image(image) => Some(ContentBlock::image(image.base64, image.mime_type)),
        // A result with any other part goes by transcript, and never comes here.
        _ => None,
    });
    let finish = if result.is_error { CallToolResult::error } else { CallToolResult::success };
    finish(content.collect())
}
