//! Why a request is refused or a turn has failed, before any dialect gives it a shape.

use std::borrow::Cow;
use std::fmt::Display;
use std::time::SystemTime;

use acp_llm::{Error, ErrorKind};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

pub(crate) type Result<T, E = ApiError> = std::result::Result<T, E>;

/// The codes of failures that are not the caller's doing, and so an operator's to watch.
pub(crate) const FAILURE_CODES: [&str; 9] = [
    "agent_error",
    "agent_exited",
    "answer_interrupted",
    "login_needed",
    "overloaded",
    "rate_limit_exceeded",
    "storage",
    "timed_out",
    "use_refused",
];

#[derive(Debug, Clone)]
pub(crate) struct ApiError {
    pub status: StatusCode,
    /// Also the kind in the log and the metrics, so never the caller's text.
    pub code: &'static str,
    /// The field that is at fault. The message then follows its name.
    pub param: Option<String>,
    /// For the log: the field that is at fault, where the message does not begin with it.
    about: Option<&'static str>,
    /// The JSON-RPC code of the agent's error.
    pub rpc_code: Option<i64>,
    message: String,
    may_have_acted: bool,
    resets_at: Option<SystemTime>,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self {
            status,
            code,
            param: None,
            about: None,
            rpc_code: None,
            message: message.into(),
            may_have_acted: false,
            resets_at: None,
        }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_input", message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", message)
    }

    /// `fault` goes on from the field's name: "must be a string".
    pub(crate) fn field(name: &str, fault: impl Into<String>) -> Self {
        Self::invalid(fault).within(name)
    }

    pub(crate) fn limit(field: &'static str, message: String) -> Self {
        Self { about: Some(field), ..Self::new(StatusCode::BAD_REQUEST, "limit_exceeded", message) }
    }

    pub(crate) fn too_many(field: &'static str, what: &str, limit: usize, setting: &str) -> Self {
        Self::limit(field, format!("the request has more than {limit} {what} (gateway.{setting})"))
    }

    pub(crate) fn too_large(what: &str, limit: usize, setting: &str) -> Self {
        let message = format!("{what} is larger than {limit} bytes (gateway.{setting})");
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", message)
    }

    pub(crate) fn too_many_pending_bytes(limit: usize) -> Self {
        let message = format!(
            "the requests being served are larger than {limit} bytes together \
             (gateway.max-pending-bytes); try again later"
        );
        Self::new(StatusCode::TOO_MANY_REQUESTS, "overloaded", message)
    }

    pub(crate) fn cancelled_by_agent() -> Self {
        let message = "the agent cancelled its turn before the answer was whole";
        Self { may_have_acted: true, ..Self::new(StatusCode::BAD_GATEWAY, "agent_error", message) }
    }

    /// Puts the field at fault inside `outer`. Paths are built only here, when there is a failure.
    pub(crate) fn within(mut self, outer: impl Display) -> Self {
        if self.code == "invalid_input" {
            self.param = Some(match self.param {
                Some(inner) => format!("{outer}.{inner}"),
                None => outer.to_string(),
            });
        }
        self
    }

    /// The field that a 400 is about. It is made of our own keys, and never of the caller's text.
    pub(crate) fn field_at_fault(&self) -> Option<&str> {
        let field = self.param.as_deref().or(self.about).unwrap_or("body");
        (self.status == StatusCode::BAD_REQUEST).then_some(field)
    }

    /// The message, where it is all in the library's words, which hold no content.
    pub(crate) fn loggable(&self) -> Option<&str> {
        matches!(self.code, "agent_exited" | "storage" | "timed_out" | "overloaded")
            .then_some(&self.message)
    }

    pub(crate) fn message(&self) -> Cow<'_, str> {
        match &self.param {
            Some(param) => format!("{param} {}", self.message).into(),
            None => self.message.as_str().into(),
        }
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let (status, code) = match error.kind() {
            ErrorKind::InvalidInput => (StatusCode::BAD_REQUEST, "invalid_input"),
            ErrorKind::Unsupported => (StatusCode::BAD_REQUEST, "unsupported"),
            ErrorKind::ContextExceeded => (StatusCode::BAD_REQUEST, "context_length_exceeded"),
            ErrorKind::LoginNeeded => (StatusCode::UNAUTHORIZED, "login_needed"),
            ErrorKind::PermissionRefused => (StatusCode::FORBIDDEN, "permission_refused"),
            ErrorKind::UseRefused => (StatusCode::FORBIDDEN, "use_refused"),
            ErrorKind::AgentNotFound => (StatusCode::NOT_FOUND, "agent_not_found"),
            ErrorKind::RateLimited => (StatusCode::TOO_MANY_REQUESTS, "rate_limit_exceeded"),
            ErrorKind::Overloaded => (StatusCode::TOO_MANY_REQUESTS, "overloaded"),
            ErrorKind::Storage => (StatusCode::INTERNAL_SERVER_ERROR, "storage"),
            ErrorKind::AgentExited => (StatusCode::BAD_GATEWAY, "agent_exited"),
            ErrorKind::AnswerInterrupted => (StatusCode::BAD_GATEWAY, "answer_interrupted"),
            // The model has been asked again already, and Codex would retry even a 422.
            ErrorKind::InvalidOutput => (StatusCode::BAD_REQUEST, "invalid_output"),
            ErrorKind::Closed => (StatusCode::SERVICE_UNAVAILABLE, "closed"),
            ErrorKind::TimedOut => (StatusCode::GATEWAY_TIMEOUT, "timed_out"),
            _ => (StatusCode::BAD_GATEWAY, "agent_error"),
        };
        let message = match error.kind() {
            ErrorKind::Closed => "the gateway is shutting down".into(),
            _ => error.to_string(),
        };
        let (may_have_acted, rpc_code) = (error.may_have_acted(), error.code());
        Self {
            may_have_acted,
            about: field_of(&error, &message),
            rpc_code,
            resets_at: error.resets_at(),
            ..Self::new(status, code, message)
        }
    }
}

/// Which part of a request the library has refused. Its errors tell that only in words.
fn field_of(error: &Error, message: &str) -> Option<&'static str> {
    const SIGNS: [(&str, &str); 15] = [
        ("the tool result", "messages"),
        ("the tool call", "messages"),
        ("the tool ", "tools"),
        ("your tools", "tools"),
        ("the chosen tool", "tool_choice"),
        ("a tool call is required", "tool_choice"),
        ("the schema", "response_format"),
        ("has no model", "model"),
        ("has no option \"model", "model"),
        ("has no effort", "reasoning_effort"),
        ("message", "messages"),
        ("the file", "messages"),
        ("cannot be sent", "messages"),
        ("the attachment", "messages"),
        ("the request takes", "messages"),
    ];
    match error.kind() {
        ErrorKind::ContextExceeded => Some("messages"),
        ErrorKind::InvalidOutput if message.contains("has no tool call") => Some("tool_choice"),
        ErrorKind::InvalidOutput if message.contains("did not give") => Some("response_format"),
        ErrorKind::InvalidInput | ErrorKind::Unsupported => {
            let found =
                SIGNS.iter().filter_map(|(sign, field)| Some((message.find(sign)?, *field)));
            found.min_by_key(|(at, _)| *at).map(|(_, field)| field)
        }
        _ => None,
    }
}

/// The reply has no body yet: the middleware, which knows the caller's dialect, gives it one.
impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut reply = self.status.into_response();
        if self.may_have_acted {
            reply.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
        } else if matches!(self.code, "overloaded" | "closed") {
            reply.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        if let Some(time) = self.resets_at {
            let left = time.duration_since(SystemTime::now()).unwrap_or_default();
            reply.headers_mut().insert(header::RETRY_AFTER, (left.as_secs() + 1).into());
        }
        reply.extensions_mut().insert(self);
        reply
    }
}
