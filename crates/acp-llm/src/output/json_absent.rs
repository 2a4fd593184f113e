use crate::types::{Error, Format, Request, Result};

/// Stands for a JSON answer in a build without the `schema` feature, where there can be none.
pub(super) struct JsonAnswer {
    pub raw: String,
    never: std::convert::Infallible,
}

impl JsonAnswer {
    pub(super) fn new(request: &Request, _: bool) -> Result<Option<Self>> {
        match request.format {
            Format::Text => Ok(None),
            _ => Err(Error::unsupported(
                "JSON output needs the \"schema\" feature of the acp-llm crate",
            )),
        }
    }

    pub(super) fn restart(&mut self) {
        match self.never {}
    }

    pub(super) fn truncate(&mut self, _: usize) {
        match self.never {}
    }

    pub(super) fn begin_message(&mut self) {
        match self.never {}
    }

    pub(super) fn push(&mut self, _: &str) -> String {
        match self.never {}
    }

    pub(super) fn take_notice(&mut self) -> Option<String> {
        match self.never {}
    }

    pub(super) fn conclude(&mut self, _: &str) -> Result<String, String> {
        match self.never {}
    }
}
