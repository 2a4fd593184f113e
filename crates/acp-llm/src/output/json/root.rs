//! Which kinds of value a schema allows at the top.

use serde_json::Value;

/// The kinds of JSON value, as far as the first character tells them apart.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Kind {
    Object,
    Array,
    String,
    Number,
    Literal,
}

impl Kind {
    pub(super) fn starting_with(first: char) -> Option<Self> {
        match first {
            '{' => Some(Self::Object),
            '[' => Some(Self::Array),
            '"' | '\'' => Some(Self::String),
            '-' | '0'..='9' => Some(Self::Number),
            't' | 'f' | 'n' | 'T' | 'F' | 'N' => Some(Self::Literal),
            _ => None,
        }
    }

    pub(super) fn is_container(self) -> bool {
        matches!(self, Self::Object | Self::Array)
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Object => "object",
            Self::Array => "array",
            Self::String => "string",
            Self::Number => "number",
            Self::Literal => "literal",
        }
    }

    fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// The kinds of value that may be the answer. It helps to find the value; it does not validate.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Root(u8);

const ANY: u8 = 0b1_1111;

/// References can loop and fan out, so only this many subschemas are read.
const SUBSCHEMA_BUDGET: usize = 256;

impl Root {
    /// What `schema` allows. Where that is unclear, or there is no schema, it is every kind.
    pub(crate) fn of(schema: Option<&Value>) -> Self {
        let mut budget = SUBSCHEMA_BUDGET;
        Self(schema.map_or(ANY, |schema| allowed(schema, schema, &mut budget)))
    }

    pub(super) fn allows(self, kind: Kind) -> bool {
        self.0 & kind.bit() != 0
    }
}

fn allowed(schema: &Value, document: &Value, budget: &mut usize) -> u8 {
    let Some(left) = budget.checked_sub(1) else { return ANY };
    *budget = left;
    let list = |keyword| schema.get(keyword).and_then(Value::as_array);
    let mut kinds = schema.get("type").map_or(ANY, of_type);
    kinds &= schema.get("const").map_or(ANY, of_value);
    kinds &= list("enum").map_or(ANY, |values| union(values, of_value));
    for choices in [list("anyOf"), list("oneOf")].into_iter().flatten() {
        kinds &= union(choices, |choice| allowed(choice, document, budget));
    }
    let reference = schema.get("$ref").and_then(Value::as_str);
    let target = reference.and_then(|reference| document.pointer(reference.strip_prefix('#')?));
    for part in list("allOf").into_iter().flatten().chain(target) {
        kinds &= allowed(part, document, budget);
    }
    kinds
}

fn union(values: &[Value], kinds: impl FnMut(&Value) -> u8) -> u8 {
    values.iter().map(kinds).fold(0, |all, one| all | one)
}

fn of_type(name: &Value) -> u8 {
    match name.as_str() {
        Some("object") => Kind::Object.bit(),
        Some("array") => Kind::Array.bit(),
        Some("string") => Kind::String.bit(),
        Some("number" | "integer") => Kind::Number.bit(),
        Some("boolean" | "null") => Kind::Literal.bit(),
        _ => name.as_array().map_or(ANY, |names| union(names, of_type)),
    }
}

fn of_value(value: &Value) -> u8 {
    match value {
        Value::Object(_) => Kind::Object.bit(),
        Value::Array(_) => Kind::Array.bit(),
        Value::String(_) => Kind::String.bit(),
        Value::Number(_) => Kind::Number.bit(),
        Value::Bool(_) | Value::Null => Kind::Literal.bit(),
    }
}
