//! The counts of a batch, and the line that sums it up.

use acp_llm::{Payer, Quota, Response};

use super::progress::fullest_window;
use super::resume::Earlier;

#[derive(Default)]
pub(super) struct Tally {
    pub rows: u64,
    /// These two include earlier runs.
    pub answered: u64,
    pub failed: u64,
    /// The failed rows that only `--retry-failed` does again.
    pub failed_for_good: u64,
    /// The failed rows that keep an answer from before their change, and so get no error line.
    pub not_replaced: u64,
    /// The rows that paid extra usage was charged for.
    pub charged: u64,
    answered_earlier: u64,
    /// In and out, where the agent tells.
    tokens: Option<(u64, u64)>,
}

impl Tally {
    pub(super) fn new(rows: u64, earlier: &Earlier) -> Self {
        let Earlier { answered, failed, .. } = *earlier;
        Self {
            rows,
            answered,
            failed,
            failed_for_good: failed,
            answered_earlier: answered,
            ..Self::default()
        }
    }

    pub(super) fn done(&self) -> u64 {
        self.answered + self.failed
    }

    pub(super) fn add_usage(&mut self, response: &Response) {
        self.charged += u64::from(response.paid_by == Some(Payer::ExtraUsage));
        if let Some(more) = response.usage.input_tokens.zip(response.usage.output_tokens) {
            let sum = self.tokens.get_or_insert_default();
            *sum = (sum.0.saturating_add(more.0), sum.1.saturating_add(more.1));
        }
    }

    pub(super) fn summary(&self, quota: &Quota) -> String {
        let count = |count: u64, what: &str| (count > 0).then(|| format!("{count} {what}"));
        let earlier = count(self.answered_earlier, "earlier").map(|it| format!(" ({it})"));
        let facts = [
            Some(format!(
                "{} of {} rows answered{}",
                self.answered,
                self.rows,
                earlier.unwrap_or_default()
            )),
            count(self.failed, "failed"),
            count(self.rows - self.done(), "missing"),
            self.tokens.map(|(input, output)| format!("{input} tokens in, {output} out")),
            fullest_window(quota),
        ];
        facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }
}
