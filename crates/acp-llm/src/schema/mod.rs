//! JSON Schemas as their generators really write them, and the form of one that an agent keeps.
//! No I/O, and no reference is ever expanded, so time follows the size of the schema.
//!
//! [`read`] puts any dialect into one plain form of draft 2020-12. [`Arguments`] makes that the
//! parameters of a tool, and [`of_answer`] the shape of an answer.

mod answer;
mod arguments;
mod dialects;
mod fit;
mod keywords;
mod read;
mod references;
mod top;

pub(crate) use self::answer::of_answer;
pub(crate) use self::arguments::{Arguments, may_describe_arguments};
use self::read::read;

type Fields = serde_json::Map<String, serde_json::Value>;

/// How every reference that could be followed begins, once its schema has been read.
const DEFINITIONS: &str = "#/$defs/";
