//! Prints one turn in one of the three formats.

use std::io::{self, Write};

use acp_llm::{Error, Event, Response};
use serde::Serialize;
use serde_json::{Value, json};

use super::progress::Progress;
use crate::failure::Failure;
use crate::terminal::{Markdown, Paint, Screen, compact_json, write_json};

#[derive(clap::ValueEnum, Clone, Copy, Default, PartialEq)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
    Events,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Style {
    pub format: Format,
    pub quiet: bool,
    /// The answer is data, of which stdout gets nothing unless the turn succeeds.
    pub all_or_nothing: bool,
    /// Another answer may follow, so even a pipe gets a line break after this one.
    pub ends_line: bool,
}

pub(crate) struct Printer {
    /// The response of a turn that ended, but not well.
    pub partial: Option<Box<Response>>,
    style: Style,
    screen: Screen,
    progress: Progress,
    /// None if stdout is to get the exact text.
    markdown: Option<Markdown>,
    withheld: Vec<u8>,
}

impl Printer {
    pub(crate) fn new(style: Style) -> Self {
        let screen = Screen::new();
        let markdown = screen.stdout_is_terminal().then(|| Markdown::new(Paint::for_stdout()));
        let progress = Progress::new();
        Self { partial: None, style, screen, progress, markdown, withheld: Vec::new() }
    }

    pub(super) fn print(&mut self, event: &Event) -> io::Result<()> {
        match (self.style.format, event) {
            (Format::Events, _) if self.style.all_or_nothing => {
                write_json(&mut self.withheld, event)?;
            }
            (Format::Events, _) => return write_json(&mut self.screen, event),
            (Format::Text, Event::Text(text)) if !self.style.all_or_nothing => self.answer(text)?,
            _ => {}
        }
        if self.style.quiet {
            return Ok(());
        }
        if let Some(remarks) = self.progress.take_in(event, &self.screen) {
            if !remarks.is_empty() || self.markdown.is_some() {
                self.make_room()?;
            }
            remarks.iter().try_for_each(|line| self.screen.remark(line))?;
        }
        Ok(())
    }

    pub(super) fn succeed(&mut self, response: Box<Response>) -> io::Result<()> {
        let closing_line = self.progress.closing_line(&response, &self.screen);
        // Money is spoken of even where all other notices are hidden.
        let is_charged = self.style.quiet && response.paid_by == Some(acp_llm::Payer::ExtraUsage);
        let charge =
            is_charged.then(|| "acp-llm: this answer was charged as paid extra usage".into());
        match self.style.format {
            Format::Text if self.style.all_or_nothing => {
                writeln!(self.screen, "{}", compact_json(&response.text))?
            }
            Format::Text
                if self.style.ends_line
                    && self.markdown.is_none()
                    && !response.text.ends_with('\n') =>
            {
                self.answer("\n")?
            }
            Format::Text => {}
            Format::Json => write_json(&mut self.screen, &response)?,
            Format::Events => {
                self.screen.write_all(&self.withheld)?;
                write_json(&mut self.screen, &Event::Finished(response))?;
            }
        }
        if self.markdown.is_some() {
            self.make_room()?;
        }
        self.screen.erase();
        match closing_line.filter(|_| !self.style.quiet).or(charge) {
            Some(line) => self.screen.remark(&line),
            None => self.screen.flush(),
        }
    }

    /// Tells programs of the failure. People are told on stderr, by the caller.
    pub(crate) fn fail(&mut self, failure: &Failure) {
        #[derive(Serialize)]
        struct Failed<'a> {
            #[serde(flatten)]
            response: Option<&'a Response>,
            error: Value,
        }
        let response = self.partial.as_deref().or(failure.error().and_then(Error::partial));
        let (screen, error) = (&mut self.screen, failure.to_json());
        // The failure at hand matters more than one in reporting it.
        let _ = match self.style.format {
            _ if self.style.all_or_nothing => Ok(()),
            Format::Text => Ok(()),
            Format::Json => write_json(screen, &Failed { response, error }),
            Format::Events => {
                write_json(screen, &json!({"type": "error", "error": error, "response": response}))
            }
        };
        if !matches!(failure, Failure::Io(_)) {
            let _ = self.make_room();
        }
    }

    /// Ends the answer's line and removes the live ones, so that something else can be written.
    pub(super) fn make_room(&mut self) -> io::Result<()> {
        let rest = self.markdown.as_mut().map(Markdown::finish_line).unwrap_or_default();
        self.screen.write_all(rest.as_bytes())?;
        self.screen.start_line()
    }

    pub(super) fn holds_words(&self) -> bool {
        self.markdown.as_ref().is_some_and(Markdown::holds_words)
    }

    pub(super) fn is_worth_waiting(&self) -> bool {
        self.markdown.as_ref().is_some_and(Markdown::is_worth_waiting)
    }

    pub(super) fn release_words(&mut self) -> io::Result<()> {
        let words = self.markdown.as_mut().map(Markdown::release_words).unwrap_or_default();
        self.screen.write_all(words.as_bytes())
    }

    pub(super) fn is_live(&self) -> bool {
        self.screen.is_live() && !self.style.quiet
    }

    pub(super) fn draw(&mut self) {
        self.screen.show(&self.progress.live_lines());
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.screen.flush()
    }

    fn answer(&mut self, text: &str) -> io::Result<()> {
        match &mut self.markdown {
            Some(markdown) => self.screen.write_all(markdown.push(text).as_bytes()),
            None => self.screen.write_all(text.as_bytes()),
        }
    }
}
