//! Why an answer gave no JSON value.

use std::fmt;

use super::{NESTING_LIMIT, shorten};

/// Why an answer gave no JSON value, worded for the caller and for the agent alike.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum ExtractError {
    /// There is only prose.
    NoValue,
    /// The answer ends inside the value.
    CutOff,
    /// It is unclear which of several values is meant.
    SeveralValues,
    /// The value is of this kind, which the schema does not allow at the top.
    WrongKind(&'static str),
    /// The nesting limit was reached.
    TooDeep,
    /// A mistake that cannot be repaired without guessing.
    Syntax { expected: &'static str, found: String },
}

impl ExtractError {
    pub(super) fn syntax(expected: &'static str, found: impl ToString) -> Self {
        Self::Syntax { expected, found: shorten(&found.to_string(), 40) }
    }
}

impl fmt::Display for ExtractError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoValue => f.write_str("the answer holds no JSON value"),
            Self::CutOff => f.write_str("the JSON is cut off before its end"),
            Self::SeveralValues => f.write_str("the answer holds more than one JSON value"),
            Self::WrongKind(kind) => {
                write!(f, "the answer is a JSON {kind}, which the schema does not allow")
            }
            Self::TooDeep => write!(f, "the JSON reaches the nesting limit of {NESTING_LIMIT}"),
            Self::Syntax { expected, found } => {
                write!(f, "the JSON is malformed: expected {expected}, found {found:?}")
            }
        }
    }
}

impl std::error::Error for ExtractError {}
