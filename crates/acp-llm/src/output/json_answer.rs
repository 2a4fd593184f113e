//! An answer that must be JSON.

use std::ops::Range;

use super::json::{Extractor, Prose, Root, Validator};
use crate::schema;
use crate::types::{Error, Format, Request, Result, TypeCheck};
use crate::util::offload;

pub(super) struct JsonAnswer {
    /// The text as the agent wrote it.
    pub raw: String,
    /// Where each of its messages begins. An agent in a workspace talks before it answers.
    starts: Vec<usize>,
    root: Root,
    validator: Option<Validator>,
    type_check: Option<TypeCheck>,
    /// Present if the JSON is passed on as it comes.
    live: Option<Extractor>,
    /// Where the message that it reads begins.
    live_start: usize,
    flow: Flow,
    /// The words around the value that `conclude` has found.
    left_out: Option<String>,
}

/// What has become of the JSON of a live answer.
#[derive(PartialEq)]
enum Flow {
    Awaited,
    Streamed,
    /// The words before it cast doubt on it, so the agent may have to be asked again.
    Withheld,
}

impl JsonAnswer {
    pub(super) fn new(request: &Request, streamed: bool) -> Result<Option<Self>> {
        let schema = match &request.format {
            Format::Text => return Ok(None),
            Format::Json => None,
            Format::Schema(given) => Some(offload::blocking(|| schema::of_answer(given))?),
        };
        let validator = schema
            .as_ref()
            .map(|it| offload::blocking(|| Validator::new(&it.schema, it.checks_formats)))
            .transpose()
            .map_err(Error::invalid)?;
        let root = Root::of(schema.as_ref().map(|it| &it.schema));
        let live = streamed.then(|| Extractor::new(root));
        Ok(Some(Self {
            raw: String::new(),
            starts: vec![0],
            root,
            validator,
            type_check: request.type_check,
            live,
            live_start: 0,
            flow: Flow::Awaited,
            left_out: None,
        }))
    }

    pub(super) fn restart(&mut self) {
        self.truncate(0);
    }

    pub(super) fn truncate(&mut self, length: usize) {
        self.raw.truncate(length);
        self.starts.retain(|start| *start < length);
        if self.starts.is_empty() {
            self.starts.push(0);
        }
        self.begin_message();
    }

    pub(super) fn begin_message(&mut self) {
        if self.starts.last() != Some(&self.raw.len()) {
            self.starts.push(self.raw.len());
        }
        if let Some(live) = self.live.as_mut().filter(|_| self.flow != Flow::Streamed) {
            *live = Extractor::new(self.root);
            (self.live_start, self.flow) = (self.raw.len(), Flow::Awaited);
        }
    }

    /// Returns the JSON text that can be passed on now.
    pub(super) fn push(&mut self, text: &str) -> String {
        self.raw.push_str(text);
        let Some(live) = &mut self.live else { return String::new() };
        let json = live.push(text);
        if self.flow == Flow::Awaited && !json.is_empty() {
            let prose = Prose::before(live.place().start, &self.raw[self.live_start..]);
            self.flow = if prose.casts_doubt() { Flow::Withheld } else { Flow::Streamed };
        }
        if self.flow == Flow::Streamed { json } else { String::new() }
    }

    /// Tells the caller what the model said besides the value.
    pub(super) fn take_notice(&mut self) -> Option<String> {
        self.left_out.take().map(|words| format!("besides its JSON, the model wrote {words}"))
    }

    /// Returns the JSON text that follows `streamed`, or what is wrong with the answer.
    pub(super) fn conclude(&mut self, streamed: &str) -> Result<String, String> {
        if let Some(live) = self.live.as_mut().filter(|_| self.flow == Flow::Streamed) {
            let rest = live.finish().map_err(|fault| fault.to_string())?;
            let place = live.place();
            self.check(&[streamed, &rest].concat())?;
            return self.weigh_prose(self.live_start, place).map(|()| rest);
        }
        // The last message that is valid is the answer; the last of all gives the error.
        let mut end = self.raw.len();
        let mut first_fault = None;
        for start in self.starts.iter().rev().copied() {
            let message = &self.raw[start..std::mem::replace(&mut end, start)];
            match (!message.is_empty()).then(|| self.extract(message)) {
                Some(Ok((json, place))) => return self.weigh_prose(start, place).map(|()| json),
                Some(Err(fault)) => _ = first_fault.get_or_insert(fault),
                None => {}
            }
        }
        Err(first_fault.unwrap_or_else(|| "the answer has no text".into()))
    }

    /// `place` is that of the value, in the message that begins at `start`.
    fn weigh_prose(&mut self, start: usize, place: Range<usize>) -> Result<(), String> {
        let prose = Prose::around(&self.raw[start..], place);
        self.left_out = prose.quoted();
        match self.left_out.as_ref().filter(|_| prose.casts_doubt()) {
            Some(words) => {
                Err(format!("these words leave open whether the JSON is the answer: {words}"))
            }
            None => Ok(()),
        }
    }

    fn extract(&self, message: &str) -> Result<(String, Range<usize>), String> {
        let mut extractor = Extractor::new(self.root);
        let json =
            extractor.push(message) + &extractor.finish().map_err(|fault| fault.to_string())?;
        self.check(&json).map(|()| (json, extractor.place()))
    }

    fn check(&self, json: &str) -> Result<(), String> {
        self.validator.as_ref().map_or(Ok(()), |validator| validator.check(json))?;
        self.type_check.map_or(Ok(()), |TypeCheck(check)| check(json))
    }
}
