//! An answer that must be JSON.

use super::json::{Extractor, Root, Validator};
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
    has_streamed: bool,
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
            has_streamed: false,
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
        if let Some(live) = self.live.as_mut().filter(|_| !self.has_streamed) {
            *live = Extractor::new(self.root);
        }
    }

    /// Returns the JSON text that can be passed on now.
    pub(super) fn push(&mut self, text: &str) -> String {
        self.raw.push_str(text);
        let json = self.live.as_mut().map(|live| live.push(text)).unwrap_or_default();
        self.has_streamed |= !json.is_empty();
        json
    }

    /// Returns the JSON text that follows `streamed`, or what is wrong with the answer.
    pub(super) fn conclude(&mut self, streamed: &str) -> Result<String, String> {
        if let Some(live) = self.live.as_mut().filter(|_| self.has_streamed) {
            let rest = live.finish().map_err(|fault| fault.to_string())?;
            return self.check(&[streamed, &rest].concat()).map(|()| rest);
        }
        // The last message that is valid is the answer; the last of all gives the error.
        let mut end = self.raw.len();
        let mut first_fault = None;
        for start in self.starts.iter().rev().copied() {
            let message = &self.raw[start..std::mem::replace(&mut end, start)];
            match (!message.is_empty()).then(|| self.extract(message)) {
                Some(Ok(json)) => return Ok(json),
                Some(Err(fault)) => _ = first_fault.get_or_insert(fault),
                None => {}
            }
        }
        Err(first_fault.unwrap_or_else(|| "the answer has no text".into()))
    }

    fn extract(&self, message: &str) -> Result<String, String> {
        let mut extractor = Extractor::new(self.root);
        let json =
            extractor.push(message) + &extractor.finish().map_err(|fault| fault.to_string())?;
        self.check(&json).map(|()| json)
    }

    fn check(&self, json: &str) -> Result<(), String> {
        self.validator.as_ref().map_or(Ok(()), |validator| validator.check(json))?;
        self.type_check.map_or(Ok(()), |TypeCheck(check)| check(json))
    }
}
