//! Finds the elements, such as `<user-1a2b3c4d>`, in which acp-llm sends transcripts and instructions.

/// An opening tag: a name, a dash, a nonce of eight hex digits, and perhaps attributes.
pub(crate) struct Tag<'a> {
    name: &'a str,
    nonce: &'a str,
    has_attributes: bool,
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl<'a> Tag<'a> {
    fn at(text: &'a str, start: usize) -> Option<Self> {
        let rest = &text[start + 1..];
        let length = rest.find(|c: char| !(c.is_ascii_alphanumeric() || c == '-'))?;
        let (name, nonce) = rest[..length].rsplit_once('-')?;
        if name.is_empty() || nonce.len() != 8 || !nonce.bytes().all(|b| b.is_ascii_hexdigit()) {
            return None;
        }
        let has_attributes = rest[length..].starts_with(' ');
        if !has_attributes && !rest[length..].starts_with('>') {
            return None;
        }
        Some(Self { name, nonce, has_attributes, start, end: start + 1 + rest.find('>')? + 1 })
    }

    pub(crate) fn closing(&self) -> String {
        format!("</{}-{}>", self.name, self.nonce)
    }
}

pub(crate) fn tags(text: &str) -> impl Iterator<Item = Tag<'_>> {
    text.match_indices('<').filter_map(|(start, _)| Tag::at(text, start))
}

pub(crate) fn has_tag(text: &str) -> bool {
    tags(text).next().is_some()
}

/// The contents of the last run of tool results that no other element interrupts.
pub(crate) fn last_tool_results(text: &str) -> Vec<String> {
    let mut run = Vec::new();
    let mut interrupted = false;
    let mut element: Option<(&str, usize)> = None;
    for tag in tags(text) {
        // Inside an element, a tag with another nonce is somebody's text.
        let enclosing = element.filter(|&(_, end)| tag.start < end);
        if enclosing.is_some_and(|(nonce, _)| nonce != tag.nonce) {
            continue;
        }
        let Some(length) = text[tag.end..].find(&tag.closing()) else { continue };
        element = enclosing.or(Some((tag.nonce, tag.end + length)));
        if tag.name == "tool-result" && tag.has_attributes {
            if std::mem::take(&mut interrupted) {
                run.clear();
            }
            run.push(text[tag.end..tag.end + length].trim().to_owned());
        } else {
            interrupted = true;
        }
    }
    run
}
