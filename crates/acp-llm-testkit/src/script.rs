//! The syntax that the scripted agent and the scripted model share.

use std::str::FromStr;
use std::time::Duration;

/// One `@@verb args` line.
#[derive(Clone, Debug)]
pub(crate) struct Directive {
    pub(crate) verb: String,
    pub(crate) args: String,
}

impl Directive {
    fn parse(line: &str) -> Self {
        let (verb, args) = first_word(line);
        Self { verb: verb.to_owned(), args: args.to_owned() }
    }

    /// The directive that answers exactly `text`.
    pub(crate) fn echo(text: &str) -> Self {
        Self { verb: "echo".into(), args: serde_json::Value::from(text).to_string() }
    }

    /// What a `next` directive postpones; its own `@@` is optional.
    pub(crate) fn postponed(&self) -> Self {
        Self::parse(self.args.trim_start_matches("@@"))
    }

    #[cfg(feature = "model")]
    pub(crate) fn is_cut(&self) -> bool {
        self.verb == "cut" || (self.verb == "once" && self.postponed().is_cut())
    }

    pub(crate) fn is_call(&self) -> bool {
        matches!(self.verb.as_str(), "tool" | "then")
    }
}

pub(crate) fn parse(text: &str) -> Vec<Directive> {
    text.lines()
        .filter_map(|line| line.trim_start().strip_prefix("@@"))
        .filter(|line| line.starts_with(|c: char| c.is_ascii_lowercase()))
        .map(Directive::parse)
        .collect()
}

/// Splits a script into single directives and rounds of parallel calls; `then` opens a new round.
pub(crate) fn steps(script: &[Directive]) -> impl Iterator<Item = &[Directive]> {
    script.chunk_by(|before, after| before.is_call() && after.verb == "tool")
}

pub(crate) fn first_word(args: &str) -> (&str, &str) {
    args.split_once(' ').unwrap_or((args, ""))
}

/// A TEXT argument: as it stands, or a JSON string.
pub(crate) fn text(args: &str) -> String {
    serde_json::from_str(args).unwrap_or_else(|_| args.to_owned())
}

pub(crate) fn number<T: FromStr>(word: &str) -> Result<T, String> {
    word.trim().parse().map_err(|_| format!("expected a number, found {word:?}"))
}

pub(crate) fn millis(word: &str) -> Result<Duration, String> {
    number(word).map(Duration::from_millis)
}

/// A JSON argument; an absent one is `{}`.
pub(crate) fn json(args: &str) -> Result<serde_json::Value, String> {
    let args = if args.trim().is_empty() { "{}" } else { args };
    serde_json::from_str(args).map_err(|error| format!("expected JSON, found {args:?}: {error}"))
}

/// The chunks in which `echo` sends `text`: two, unless it is too short.
pub(crate) fn halves(text: &str) -> impl Iterator<Item = &str> {
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [first, second].into_iter().filter(|half| !half.is_empty())
}

pub(crate) fn result_answer(results: &[String]) -> String {
    format!("RESULT {}", results.join(" | "))
}
