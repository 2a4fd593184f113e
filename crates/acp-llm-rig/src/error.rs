//! The library's errors as Rig's, and back.
//!
//! A Rig agent passes a failure on as plain data, which no downcast survives, so the error travels
//! as JSON in the place of a provider's response body.

use acp_llm::{Error, ErrorKind};
use rig_core::ProviderResponseError;
use rig_core::error::{self as rig, ErrorReport, ProviderError};
use serde::Deserialize;
use serde_json::{Value, json};

const KEY: &str = "acp_llm_error";

/// The library's error behind one of Rig's, from the latter's `provider_response_body()`. It has
/// no [`partial`](Error::partial) answer, because Rig logs its errors.
///
/// ```no_run
/// # async fn example(agent: rig_agent::Agent) {
/// if let Err(error) = agent.prompt("Hello").await
///     && let Some(cause) = acp_llm_rig::cause(error.provider_response_body())
/// {
///     eprintln!("{:?}: {cause}", cause.kind());
/// }
/// # }
/// ```
pub fn cause(response_body: Option<&str>) -> Option<Error> {
    let body: Value = serde_json::from_str(response_body?).ok()?;
    Error::deserialize(body.get(KEY)?).ok()
}

pub(crate) fn report(error: Error) -> ProviderError {
    use ErrorKind::*;
    let error = error.without_partial();
    let may_pass = matches!(
        error.kind(),
        TimedOut | RateLimited | AnswerInterrupted | AgentExited | Overloaded
    );
    let retryable = may_pass && !error.may_have_acted();
    let kind = match error.kind() {
        InvalidInput | Unsupported => rig::ErrorKind::Request,
        InvalidOutput => rig::ErrorKind::Response,
        TimedOut => rig::ErrorKind::Timeout,
        PermissionRefused | UseRefused => rig::ErrorKind::Denied,
        _ => rig::ErrorKind::ProviderResponse,
    };
    let code = json!(error.kind()).as_str().map(str::to_owned);
    let response = ProviderResponseError::without_status(json!({ KEY: error }).to_string())
        .with_code(code.clone())
        .with_transient(Some(retryable));
    ProviderError::Relayed(Box::new(ErrorReport {
        retryable,
        code,
        provider_response: Some(response),
        ..ErrorReport::new(kind, error.to_string())
    }))
}
