//! Markdown within a line: code, emphasis and links. What is not surely markup stays as it is.

use anstyle::Style;

use super::{Paint, style};

/// How far a span's end is looked for. It bounds both the delay and the work for each marker.
const LONGEST_SPAN: usize = 240;

enum Scan<'a> {
    Span { length: usize, inner: &'a str, kind: Kind<'a> },
    Literal(usize),
    Undecided,
}

enum Kind<'a> {
    Code,
    Emphasis(Style),
    Link(&'a str),
}

/// Paints as much of `text` as is decided, and returns how many bytes that was. `before` is the
/// character before it. Without colour the markup stays, as nothing else could carry its meaning.
pub(super) fn render(
    out: &mut String,
    paint: Paint,
    base: Style,
    (before, text): (char, &str),
    is_whole: bool,
) -> usize {
    let (mut painted, mut at) = (0, 0);
    while paint.has_colour
        && let Some(distance) = text[at..].find(['`', '*', '~', '['])
    {
        at += distance;
        let before = text[..at].chars().next_back().unwrap_or(before);
        let ahead = &text[at..text.floor_char_boundary(at + LONGEST_SPAN)];
        let may_grow = !is_whole && text.len() - at < LONGEST_SPAN;
        match scan(before, ahead, base) {
            Scan::Literal(length) => at += length,
            Scan::Undecided if !may_grow => at += run(ahead),
            Scan::Span { length, .. } if may_grow && length == ahead.len() => {
                // One more marker could still change its meaning.
                paint.push(out, base, &text[painted..at]);
                return at;
            }
            Scan::Undecided => {
                paint.push(out, base, &text[painted..at]);
                return at;
            }
            Scan::Span { length, inner, kind } => {
                paint.push(out, base, &text[painted..at]);
                match kind {
                    Kind::Code => paint.push(out, style::CODE.effects(base.get_effects()), inner),
                    Kind::Emphasis(style) => _ = render(out, paint, style, (' ', inner), true),
                    Kind::Link(target) => {
                        render(out, paint, base.underline(), (' ', inner), true);
                        paint.push(out, style::FAINT, &format!(" ({target})"));
                    }
                }
                at += length;
                painted = at;
            }
        }
    }
    paint.push(out, base, &text[painted..]);
    text.len()
}

/// How often the first byte repeats.
pub(super) fn run(text: &str) -> usize {
    text.bytes().take_while(|byte| Some(byte) == text.as_bytes().first()).count()
}

fn scan(before: char, text: &str, base: Style) -> Scan<'_> {
    let (marker, rest) = text.split_at(run(text));
    let kind = match marker {
        _ if rest.is_empty() => return Scan::Undecided,
        _ if marker.starts_with('`') => Kind::Code,
        // As in `2*3*4`, `a[i](x)` and `src/*/*.rs`.
        _ if before.is_alphanumeric() || matches!(before, '\\' | '/') => {
            return Scan::Literal(marker.len());
        }
        _ if rest.starts_with([' ', '\t', '/', '.', ',']) => return Scan::Literal(marker.len()),
        "[" => return link(rest),
        "*" => Kind::Emphasis(base.italic()),
        "**" => Kind::Emphasis(base.bold()),
        "***" => Kind::Emphasis(base.bold().italic()),
        "~~" => Kind::Emphasis(base.strikethrough()),
        _ => return Scan::Literal(marker.len()),
    };
    let mut at = 0;
    while let Some(distance) = rest[at..].find(char::from(marker.as_bytes()[0])) {
        let (inner, closer) = rest.split_at(at + distance);
        let can_close = matches!(kind, Kind::Code) || !inner.ends_with(char::is_whitespace);
        if can_close && run(closer) == marker.len() {
            return Scan::Span { length: inner.len() + 2 * marker.len(), inner, kind };
        }
        at = inner.len() + run(closer);
    }
    Scan::Undecided
}

fn link(after_bracket: &str) -> Scan<'_> {
    let Some((inner, rest)) = after_bracket.split_once(']') else { return Scan::Undecided };
    match rest.strip_prefix('(').map(|rest| rest.split_once(')')) {
        None if !rest.is_empty() => Scan::Literal(1),
        None | Some(None) => Scan::Undecided,
        Some(Some((target, _))) => {
            let length = inner.len() + target.len() + "[]()".len();
            Scan::Span { length, inner, kind: Kind::Link(target) }
        }
    }
}
