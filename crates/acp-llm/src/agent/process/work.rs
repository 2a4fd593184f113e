//! What an agent has been given to do, which decides how long its end is waited for.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

#[derive(Default)]
pub(crate) struct Work {
    /// A prompt that failed or was cancelled counts for ever.
    unfinished_prompts: AtomicUsize,
    may_have_run_programs: AtomicBool,
}

impl Work {
    pub(crate) fn begin_prompt(&self) {
        self.unfinished_prompts.fetch_add(1, SeqCst);
    }

    pub(crate) fn finish_prompt(&self) {
        self.unfinished_prompts.fetch_sub(1, SeqCst);
    }

    /// It has used a tool of its own, or can start programs without telling.
    pub(crate) fn note_programs(&self) {
        self.may_have_run_programs.store(true, SeqCst);
    }

    pub(super) fn is_finished(&self) -> bool {
        self.unfinished_prompts.load(SeqCst) == 0
    }

    /// Whether nothing can be running but the idle agent itself.
    pub(super) fn has_left_nothing(&self) -> bool {
        self.is_finished() && !self.may_have_run_programs.load(SeqCst)
    }
}
