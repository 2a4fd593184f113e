//! Text with `{{field}}` in it. It is filled in one pass, so a row's values are never read as a
//! template. A template engine would offer more, and could not say which fields it needs.

use super::input::Values;

pub(super) struct Template(Vec<Piece>);

enum Piece {
    Text(String),
    Field(String),
}

impl Template {
    /// Single braces are text, as prompts often show JSON. `\{{` stands for `{{`.
    pub(super) fn parse(mut rest: &str) -> Result<Self, String> {
        let mut pieces = Vec::new();
        while let Some(mut at) = rest.find("{{") {
            if let Some(before) = rest[..at].strip_suffix('\\') {
                pieces.push(Piece::Text(format!("{before}{{{{")));
                rest = &rest[at + 2..];
                continue;
            }
            at += rest[at + 2..].bytes().take_while(|byte| *byte == b'{').count();
            let is_name = |name: &str| !name.trim().is_empty() && !name.contains(['{', '\n']);
            let Some((name, after)) = rest[at + 2..].split_once("}}").filter(|it| is_name(it.0))
            else {
                return Err("has a {{ without a field's name and }} after it; for the braces \
                            themselves, write \\{{"
                    .into());
            };
            pieces.extend([Piece::Text(rest[..at].into()), Piece::Field(name.trim().into())]);
            rest = after;
        }
        pieces.push(Piece::Text(rest.into()));
        Ok(Self(pieces))
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Field(name) => Some(name),
            Piece::Text(_) => None,
        })
    }

    /// Whether a row brings anything to it.
    pub(super) fn has_value_in(&self, values: &Values) -> bool {
        self.fields().any(|name| values.get(name).is_some_and(|value| !value.trim().is_empty()))
    }

    pub(super) fn fill(&self, values: &Values) -> String {
        let pieces = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => text.as_str(),
            Piece::Field(name) => values.get(name).map_or("", String::as_str),
        });
        pieces.collect()
    }
}
