//! Turns what an agent says of a failure into a typed error.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use super::RpcError;
use crate::config::{CUSTOM_AGENT, Secrets, Settings};
use crate::types::{Error, ErrorKind, FinishReason};

const AUTH_REQUIRED: i64 = -32000;
const RESOURCE_NOT_FOUND: i64 = -32002;
const QUOTA_EXCEEDED: i64 = -32003;
const OVERLOADED: i64 = -32004;

pub(crate) fn from_agent(settings: &Settings, error: RpcError) -> Error {
    explain(settings, error, ErrorKind::Agent)
}

/// The model's answer broke off, unless the agent's `words` name a better-known cause.
pub(crate) fn interruption(settings: &Settings, words: String) -> Error {
    explain(
        settings,
        RpcError { code: None, message: words, data: None },
        ErrorKind::AnswerInterrupted,
    )
}

pub(crate) fn context_exceeded(settings: &Settings, words: &str) -> Error {
    explain(
        settings,
        RpcError { code: None, message: words.into(), data: None },
        ErrorKind::ContextExceeded,
    )
}

pub(crate) fn login_needed(settings: &Settings, reason: &str) -> Error {
    let message =
        format!("{} is not logged in: {} ({reason})", settings.agent(), how_to_log_in(settings));
    Error::new(ErrorKind::LoginNeeded, message)
}

fn how_to_log_in(settings: &Settings) -> String {
    let login = settings.call.hints.login.replace("{agent}", settings.agent());
    match &settings.profile().login {
        Some(other_way) => format!("{login}, or {other_way}"),
        None if settings.agent() == CUSTOM_AGENT => "log in with its own program".into(),
        None => login,
    }
}

fn explain(settings: &Settings, error: RpcError, otherwise: ErrorKind) -> Error {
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
    let wording = data.as_ref().map_or(cause.clone(), |data| format!("{cause}\n{data}"));
    let is_interrupted = || settings.profile().errors.interrupted.any_match(&cause);
    let kind = refuses_use(&cause)
        .then_some(ErrorKind::UseRefused)
        .or_else(|| by_code(error.code))
        .or_else(|| by_structure(data.as_ref()?))
        .or_else(|| by_wording(&wording))
        .or_else(|| {
            settings
                .profile()
                .errors
                .not_logged_in
                .any_match(&cause)
                .then_some(ErrorKind::LoginNeeded)
        })
        // ACP gives this code to a missing login, but other programs use it for any error.
        .or((error.code == Some(AUTH_REQUIRED)).then_some(ErrorKind::LoginNeeded))
        .unwrap_or_else(|| if is_interrupted() { ErrorKind::AnswerInterrupted } else { otherwise });
    let message = match kind {
        ErrorKind::LoginNeeded => {
            let step = how_to_log_in(settings);
            format!("{agent} is not logged in: {step} (it said: {cause})")
        }
        ErrorKind::RateLimited => format!("{agent} is rate limited; try again later: {cause}"),
        ErrorKind::UseRefused => format!(
            "{agent}'s vendor refuses this use of a subscription; pay with an API key and {}, \
             or use another agent (it said: {cause})",
            settings.call.hints.billing_api
        ),
        ErrorKind::ContextExceeded => {
            format!("the conversation is too long for {agent}'s model; shorten it: {cause}")
        }
        ErrorKind::AnswerInterrupted => {
            format!("the answer of {agent}'s model was interrupted; try again: {cause}")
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

/// Marks a failure of ours as one that a new session may cure.
pub(crate) fn as_lost_session(error: Error) -> Error {
    let words = error.to_string();
    error.with_reply(Some(RESOURCE_NOT_FOUND), None, words)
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

/// Whether a chunk reads like an agent's own word that a limit is reached.
pub(crate) fn tells_of_limit(text: &str) -> bool {
    let Some(rest) = text.strip_prefix("You") else { return false };
    let rest = rest.trim_start_matches(['\'', '’']);
    ["ve hit your ", "ve reached your ", "re out of "].iter().any(|words| rest.starts_with(words))
}

/// Vendors give this no code of its own, and send it with those of a bad request or login.
fn refuses_use(cause: &str) -> bool {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        let source = r"(?i)third-party app.{0,60}extra usage|credential is only authorized for use with|oauth authentication is currently not (supported|allowed)";
        Regex::new(source).expect("the pattern is valid")
    });
    PATTERN.is_match(&cause[..cause.floor_char_boundary(4096)])
}

/// Whether the model's provider had no capacity, could not be reached, or wanted payment first.
pub(crate) fn is_unavailable(error: &Error) -> bool {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        let words = "econnrefused|enotfound|connection refused|unable to connect to api|\
                     credit balance is too low";
        words_or_statuses(words, &[402])
    });
    is_overloaded(error) || error.code() == Some(402) || is_said_in(error, &PATTERN)
}

/// Gives an overload the kind that tells a caller to ask again.
pub(crate) fn name_overload(error: Error) -> Error {
    if error.kind() != ErrorKind::Agent || !is_overloaded(&error) {
        return error;
    }
    error
        .of_kind(ErrorKind::AnswerInterrupted)
        .with_remark("Its provider is overloaded; try again later")
}

fn is_overloaded(error: &Error) -> bool {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        words_or_statuses("overloaded|at capacity|high demand|service unavailable", &[503, 529])
    });
    matches!(error.code(), Some(503 | 529)) || is_said_in(error, &PATTERN)
}

fn words_or_statuses(words: &str, codes: &[u16]) -> Regex {
    let statuses: Vec<_> = codes.iter().copied().map(status).collect();
    Regex::new(&format!("(?i){words}|{}", statuses.join("|"))).expect("the pattern is valid")
}

fn is_said_in(error: &Error, pattern: &Regex) -> bool {
    let wording = format!("{error}\n{}", error.data().unwrap_or_default());
    pattern.is_match(&wording[..wording.floor_char_boundary(4096)])
}

/// Some agents pass on the HTTP status of their model's reply as the code.
fn by_code(code: Option<i64>) -> Option<ErrorKind> {
    match code? {
        401 => Some(ErrorKind::LoginNeeded),
        QUOTA_EXCEEDED | 429 => Some(ErrorKind::RateLimited),
        OVERLOADED => Some(ErrorKind::AnswerInterrupted),
        _ => None,
    }
}

/// By a field of the error's data that holds a status, or the name of a kind of error.
fn by_structure(data: &Value) -> Option<ErrorKind> {
    const FIELDS: [&str; 7] =
        ["errorKind", "errorName", "status", "statusCode", "code", "type", "kind"];
    let fields =
        [data, &data["error"]].into_iter().flat_map(|holder| FIELDS.map(|key| &holder[key]));
    fields.into_iter().find_map(|field| {
        let Some(name) = field.as_str() else { return by_code(field.as_i64()) };
        match name.replace(['_', '-'], "").to_lowercase().trim_end_matches("error") {
            "ratelimit" | "ratelimitexceeded" | "usagelimitexceeded" | "insufficientquota"
            | "resourceexhausted" => Some(ErrorKind::RateLimited),
            "authentication"
            | "authenticationfailed"
            | "unauthorized"
            | "unauthenticated"
            | "providerauth"
            | "invalidapikey" => Some(ErrorKind::LoginNeeded),
            "contextlengthexceeded" | "contextwindowexceeded" | "contextoverflow" => {
                Some(ErrorKind::ContextExceeded)
            }
            _ => None,
        }
    })
}

/// A pattern for a number where it stands as an HTTP status.
fn status(code: u16) -> String {
    format!(
        r#"(^|error: |\b(http|status|status[ _]?code|code|error|failure)"?[ :=]{{1,3}}|: ){code}\b($|[^.:/\w]|[.:](\s|$))"#
    )
}

/// The last resort. A word counts only in the phrases that providers use.
fn by_wording(wording: &str) -> Option<ErrorKind> {
    static PATTERNS: LazyLock<[(ErrorKind, Regex); 3]> = LazyLock::new(|| {
        let too_long = r"(prompt|input) is too (long|large)|context[ _]length[ _]exceeded|maximum context length|(exceeds?|exceeded|larger than|ran out of room in).{0,40}(context (window|length|limit|size)|prompt budget)|context (window |length )?(is too large|exceeded|overflow)|input token count.{0,40}exceeds";
        let rate = r"\brate[ -]limit(ed|s)?\b($|[^./\w]|\.(\s|$))|rate_limit_(error|exceeded)|too many requests|usage limit|resource_exhausted|quota (exceeded|exhausted)|exceeded your( current)? quota|insufficient_quota";
        let login = r"unauthenticated|not logged in|authentication[ _](failed|required|error)|(invalid|incorrect|missing|no) api[ _-]key|api key not valid|missing environment variable|(^|: )unauthori[sz]ed($|[.:])|\b401 unauthori[sz]ed";
        [
            (ErrorKind::RateLimited, format!("{rate}|{}", status(429))),
            (ErrorKind::ContextExceeded, too_long.into()),
            (ErrorKind::LoginNeeded, format!("{login}|{}", status(401))),
        ]
        .map(|(kind, source)| {
            (kind, Regex::new(&format!("(?i){source}")).expect("the pattern is valid"))
        })
    });
    let wording = &wording[..wording.floor_char_boundary(4096)];
    PATTERNS.iter().find(|(_, pattern)| pattern.is_match(wording)).map(|(kind, _)| *kind)
}
