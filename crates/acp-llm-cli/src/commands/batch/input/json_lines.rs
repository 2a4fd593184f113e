//! Rows from JSON Lines.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read};

use encoding_rs::Encoding;
use serde_json::value::RawValue;

use super::fields::{Wanted, listed, position};
use super::{Id, MAX_ROW_BYTES, Record, TOO_LONG, snapshot};

pub(super) struct JsonLines<'a, R> {
    pub text: R,
    pub wanted: &'a Wanted,
    pub encoding: &'static Encoding,
    pub line: u64,
}

impl<R: BufRead> JsonLines<'_, R> {
    pub(super) fn next(&mut self) -> io::Result<Option<Record>> {
        loop {
            let mut bytes = Vec::new();
            if self.text.by_ref().take(MAX_ROW_BYTES as u64 + 1).read_until(b'\n', &mut bytes)? == 0
            {
                return Ok(None);
            }
            self.line += 1;
            let mut id = None;
            // Files that were joined each bring their own byte order mark.
            let values = match str::from_utf8(&bytes).map(|it| it.trim_matches('\u{feff}').trim()) {
                _ if bytes.len() > MAX_ROW_BYTES && !bytes.ends_with(b"\n") => {
                    self.text.skip_until(b'\n')?;
                    Err(TOO_LONG.into())
                }
                Ok("") => continue,
                Ok(text) => read(text, self.wanted, &mut id),
                Err(_) => Err(snapshot::is_not(self.encoding)),
            };
            return Ok(Some(Record { line: self.line, id, values }));
        }
    }
}

/// A row that lacks another field still has its id.
fn read(text: &str, wanted: &Wanted, id: &mut Option<Id>) -> Result<super::Values, String> {
    let object: BTreeMap<String, &RawValue> =
        serde_json::from_str(text).map_err(|cause| match cause.is_data() {
            true => "is not a JSON object".into(),
            false => format!("is not valid JSON, from column {}", cause.column()),
        })?;
    let (names, values): (Vec<_>, Vec<_>) = object.into_iter().unzip();
    let field = |name: &str| Ok::<_, String>(position(&names, name)?.map(|at| values[at]));
    if let Some(given) = wanted.id.as_deref().map(field).transpose()?.flatten() {
        *id = Id::from_json(given)?;
    }
    let value = |name: &String| {
        let lack = || format!("has no field {name:?}, only {}", listed(&names));
        Ok((name.clone(), text_of(field(name)?.ok_or_else(lack)?)?))
    };
    wanted.names.iter().map(value).collect()
}

/// A string is its text, null is nothing, and all else is as it is written, to the last digit.
pub(super) fn text_of(value: &RawValue) -> Result<String, String> {
    match value.get() {
        "null" => Ok(String::new()),
        quoted if quoted.starts_with('"') => serde_json::from_str(quoted)
            .map_err(|_| "has a string with half of a surrogate pair".into()),
        other => Ok(other.into()),
    }
}
