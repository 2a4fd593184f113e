//! Reads one JSON-RPC frame, however odd its content is.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::text::{RawText, mend_json};
use crate::types::Result;

pub(super) enum Frame<'a> {
    Chunk {
        session: Cow<'a, str>,
        chunk: Chunk,
    },
    Notification {
        method: String,
        params: Value,
    },
    Request {
        id: Box<RawValue>,
        method: String,
        params: Value,
    },
    /// An update that breaks off or is no JSON. Its session's id may have been lost with the rest.
    Damaged {
        session: Option<String>,
    },
    /// An error that names no request: the agent could not read one of ours.
    Rejection(RpcError),
    /// The result is read only if somebody waits for it.
    Reply {
        id: u64,
        reply: Result<Box<RawValue>, RpcError>,
    },
}

pub(crate) type Reply = Result<Value, RpcError>;

#[derive(Debug, Clone)]
pub(crate) struct RpcError {
    pub code: Option<i64>,
    pub message: String,
    pub data: Option<Value>,
}

/// A piece of text. Most frames are these, so they are read without building a JSON tree.
pub(crate) struct Chunk {
    pub speaker: Speaker,
    pub text: RawText,
    pub message_id: Option<String>,
    pub meta: Option<Box<Value>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub(crate) enum Speaker {
    #[serde(rename = "agent_message_chunk")]
    Answer,
    #[serde(rename = "agent_thought_chunk")]
    Reasoning,
    #[serde(rename = "user_message_chunk")]
    User,
}

/// None if it is no frame.
pub(super) fn parse(line: &[u8]) -> Option<Frame<'_>> {
    static CHUNK: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("_chunk\""));
    if !line.starts_with(b"{") {
        return None;
    }
    CHUNK.find(line).and_then(|_| chunk(line)).or_else(|| envelope(line))
}

fn chunk(line: &[u8]) -> Option<Frame<'_>> {
    #[derive(Deserialize)]
    struct Notification<'a> {
        #[serde(borrow)]
        method: Cow<'a, str>,
        #[serde(borrow)]
        params: Params<'a>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Params<'a> {
        #[serde(borrow)]
        session_id: Cow<'a, str>,
        #[serde(borrow)]
        update: Update<'a>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Update<'a> {
        session_update: Speaker,
        content: Content,
        #[serde(borrow)]
        message_id: Option<&'a RawValue>,
        #[serde(borrow, rename = "_meta")]
        meta: Option<&'a RawValue>,
    }
    #[derive(Deserialize)]
    struct Content {
        text: RawText,
    }

    let Notification { method, params } = serde_json::from_slice(line).ok()?;
    let update = params.update;
    let chunk = Chunk {
        speaker: update.session_update,
        text: update.content.text,
        message_id: update.message_id.map(|id| id.get().to_owned()),
        meta: update.meta.map(|meta| Box::new(tree(meta))),
    };
    (method == "session/update").then_some(Frame::Chunk { session: params.session_id, chunk })
}

fn envelope(line: &[u8]) -> Option<Frame<'static>> {
    #[derive(Deserialize)]
    struct Envelope<'a> {
        jsonrpc: Option<serde::de::IgnoredAny>,
        id: Option<Box<RawValue>>,
        method: Option<String>,
        #[serde(borrow)]
        params: Option<&'a RawValue>,
        #[serde(borrow, default, deserialize_with = "even_if_null")]
        result: Option<&'a RawValue>,
        #[serde(borrow)]
        error: Option<&'a RawValue>,
    }
    fn even_if_null<'a, D: Deserializer<'a>>(from: D) -> Result<Option<&'a RawValue>, D::Error> {
        Deserialize::deserialize(from).map(Some)
    }

    let line = String::from_utf8_lossy(line);
    let frame: Envelope<'_> = serde_json::from_str(&line).ok()?;
    let params = frame.params.map(tree).unwrap_or_default();
    match (frame.method, frame.id) {
        (Some(method), Some(id)) => Some(Frame::Request { id, method, params }),
        (Some(method), None) => Some(Frame::Notification { method, params }),
        (None, None) => {
            frame.jsonrpc.and(frame.error).map(|it| Frame::Rejection(rpc_error(tree(it))))
        }
        (None, Some(id)) => {
            let id = id.get().trim_matches('"').parse().ok()?;
            let reply = match frame.error {
                Some(error) => Err(rpc_error(tree(error))),
                None => Ok(frame.result?.to_owned()),
            };
            Some(Frame::Reply { id, reply })
        }
    }
}

/// JavaScript agents cut strings between the halves of an emoji, which strict JSON refuses.
pub(super) fn tree(raw: &RawValue) -> Value {
    serde_json::from_str(raw.get())
        .or_else(|_| serde_json::from_str(&mend_json(raw.get())))
        .inspect_err(|cause| tracing::warn!(%cause, "a frame's content cannot be read"))
        .unwrap_or_default()
}

fn rpc_error(error: Value) -> RpcError {
    let message = error["message"].as_str().or(error.as_str());
    RpcError {
        code: error["code"].as_i64(),
        message: message.map_or_else(|| error.to_string(), str::to_owned),
        data: error.get("data").filter(|data| !data.is_null()).cloned(),
    }
}
