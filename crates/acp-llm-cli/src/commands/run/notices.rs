//! The notices of the gateway's responses, such as that extra usage pays. Programs do not show
//! them, and the screen is the program's, so they are kept until it ends.

use std::fmt::Debug;
use std::sync::Arc;

use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use crate::terminal::notify;

/// A notice can name a file or a figure, so a long run could have any number of different ones.
const MAX_KEPT: usize = 50;
const NOTICES: &str = "acp_llm_gateway::notice";
const REQUESTS: &str = "acp_llm_gateway";

#[derive(Clone, Default)]
pub(super) struct Notices(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    texts: Vec<String>,
    has_lost_some: bool,
    was_called: bool,
}

impl Notices {
    pub(super) fn collector<S: Subscriber + for<'a> LookupSpan<'a>>(
        &self,
    ) -> impl Layer<S> + use<S> {
        let targets = [(NOTICES, Level::TRACE), (REQUESTS, Level::INFO)];
        self.clone().with_filter(Targets::new().with_targets(targets))
    }

    /// Whether the gateway has had a request.
    pub(super) fn was_called(&self) -> bool {
        self.0.lock().was_called
    }

    pub(super) fn tell(&self) {
        let kept = self.0.lock();
        kept.texts.iter().for_each(|text| notify(text));
        if kept.has_lost_some {
            notify("there were more notices than these");
        }
    }

    fn keep(&self, text: String) {
        let mut kept = self.0.lock();
        match kept.texts.contains(&text) {
            true => {}
            false if kept.texts.len() < MAX_KEPT => kept.texts.push(text),
            false => kept.has_lost_some = true,
        }
    }
}

impl<S: Subscriber> Layer<S> for Notices {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if event.metadata().target() != NOTICES {
            self.0.lock().was_called |= event.metadata().fields().field("id").is_some();
            return;
        }
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "message" {
                self.keep(format!("{value:?}"));
            }
        });
    }
}
