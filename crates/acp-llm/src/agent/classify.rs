//! Turns what an agent says of a failure into a typed error.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::RpcError;
use crate::config::{CUSTOM_AGENT, Secrets, Settings};
use crate::types::{Error, ErrorKind, FinishReason};

const AUTH_REQUIRED: i64 = -32000;
const RESOURCE_NOT_FOUND: i64 = -32002;

pub(crate) fn from_agent(settings: &Settings, error: RpcError) -> Error {
    let secrets = Secrets::of(settings);
    let data = error.data.map(|data| secrets.hide_in(data));
    let mut cause = secrets.hide(error.message.trim());
    // Some agents say only "Internal error", and put the cause in the data.
    let detail = data
        .as_ref()
        .and_then(|data| data.as_str().or(data["details"].as_str()).or(data["message"].as_str()));
    if let Some(detail) = detail.filter(|detail| !cause.contains(detail)) {
        cause = format!("{cause}: {detail}");
    }
    let agent = settings.agent();
    if error.code.is_some() && settings.profile().errors.spent.any_match(&cause) {
        let message = format!("{agent} has stopped working; the next call starts it again");
        return Error::new(ErrorKind::AgentExited, message).with_reply(error.code, data, cause);
    }
    let wording = format!("{cause} {}", data.as_ref().unwrap_or_default());
    let kind = classify(error.code, &wording);
    let message = match kind {
        ErrorKind::LoginNeeded => {
            let login = settings.call.hints.login.replace("{agent}", agent);
            let step = match &settings.profile().login {
                Some(other_way) => format!("{login}, or {other_way}"),
                None if agent == CUSTOM_AGENT => "log in with its own program".into(),
                None => login,
            };
            format!("{agent} is not logged in: {step} (it said: {cause})")
        }
        ErrorKind::RateLimited => format!("{agent} is rate limited; try again later: {cause}"),
        ErrorKind::ContextExceeded => {
            format!("the conversation is too long for {agent}'s model; shorten it: {cause}")
        }
        _ => format!("{agent} failed: {cause}"),
    };
    Error::new(kind, message).with_reply(error.code, data, cause)
}

/// Whether the agent no longer has the session that it was asked about.
pub(crate) fn is_lost_session(settings: &Settings, error: &Error) -> bool {
    let is_known = || settings.profile().errors.lost_session.any_match(&error.to_string());
    error.code().is_some_and(|code| code == RESOURCE_NOT_FOUND || is_known())
}

/// The finish reason that an error stands for, where the profile says so.
pub(crate) fn finish_reason(settings: &Settings, error: &RpcError) -> Option<FinishReason> {
    finish_reason_in(
        settings,
        &format!("{} {}", error.message, error.data.as_ref().unwrap_or_default()),
    )
}

pub(crate) fn finish_reason_in(settings: &Settings, wording: &str) -> Option<FinishReason> {
    let mut finishes = settings.profile().finishes.iter();
    finishes
        .find(|(_, pattern)| pattern.0.is_match(wording))
        .map(|(reason, _)| reason.clone().into())
}

/// A failure that the agent reported in words alone.
pub(crate) fn from_words(settings: &Settings, message: String) -> Error {
    from_agent(settings, RpcError { code: None, message, data: None })
}

fn classify(code: Option<i64>, wording: &str) -> ErrorKind {
    fn pattern(source: &str) -> Regex {
        Regex::new(source).expect("the pattern is valid")
    }
    static RATE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(^|[^\w.:/-])429\b|rate[ _-]?limit|too many requests|usage limit|resource_exhausted|quota exceeded|exceeded your( current)? quota|insufficient_quota",
        )
    });
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(^|[^\w.:/-])401\b|unauthori[sz]ed|unauthenticated|not logged in|authentication[ _](failed|required|error)|(invalid|incorrect|missing|no) api[ _-]key|api key not valid|missing environment variable",
        )
    });
    static TOO_LONG: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(prompt|input) is too (long|large)|context[ _]length|(exceed|larger than|ran out of room in).{0,40}context|context is too large|input token count.{0,40}exceeds",
        )
    });
    let wording = &wording[..wording.floor_char_boundary(4096)];
    match code {
        Some(AUTH_REQUIRED | 401) => ErrorKind::LoginNeeded,
        Some(429) => ErrorKind::RateLimited,
        _ if RATE.is_match(wording) => ErrorKind::RateLimited,
        _ if TOO_LONG.is_match(wording) => ErrorKind::ContextExceeded,
        _ if LOGIN.is_match(wording) => ErrorKind::LoginNeeded,
        _ => ErrorKind::Agent,
    }
}
