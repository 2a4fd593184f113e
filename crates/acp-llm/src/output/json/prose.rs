//! Judges the words around a value, which the caller does not get.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::shorten;

const QUOTED_BYTES: usize = 400;

static FENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:`{3,}|~{3,}) ?\w*"));
/// A whole sentence, and then one that runs on into the value.
static LEADS_IN_LATE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)(?:\.\s|。).*[^\s:：.。!?！？`~*][ `*]*$"));
static DISCLAIMER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\bI(?: can['’]?t| can ?not| won['’]t| will not| must decline| refuse",
        r"|(?: am|['’]m) (?:unable|not able|not allowed))\b",
        r"|\b(?:example (?:would|might|could)|(?:would|might) look like",
        r"|(?:just|only|merely) an? (?:example|placeholder|illustration))\b",
    ))
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub(crate) struct Prose<'a> {
    before: &'a str,
    after: &'a str,
}

impl<'a> Prose<'a> {
    pub(crate) fn around(answer: &'a str, value: Range<usize>) -> Self {
        Self { before: &answer[..value.start], after: answer.get(value.end..).unwrap_or_default() }
    }

    pub(crate) fn before(value: usize, answer: &'a str) -> Self {
        Self::around(answer, value..answer.len())
    }

    /// Whether the words may be about the value, as a refusal with an example is, and not hand it over.
    pub(crate) fn casts_doubt(&self) -> bool {
        LEADS_IN_LATE.is_match(&FENCE.replace_all(self.before, "\n"))
            || [self.before, self.after].iter().any(|words| DISCLAIMER.is_match(words))
    }

    /// The words in short, unless there are only fences and punctuation.
    pub(crate) fn quoted(&self) -> Option<String> {
        let sides = [self.before, self.after].map(|side| FENCE.replace_all(side, " "));
        let words = sides.join(" […] ");
        let words = words.split_whitespace().collect::<Vec<_>>().join(" ");
        words
            .contains(char::is_alphanumeric)
            .then(|| format!("“{}”", shorten(&words, QUOTED_BYTES)))
    }
}
