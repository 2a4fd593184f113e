//! Gives every agent's figures one meaning: what this turn used.

use serde_json::Value;

use crate::profile::{Counts, UsageRules};
use crate::types::{Cost, Usage};

/// Input, cached, cache-write, output, reasoning and total tokens, as the agent counts them.
#[derive(Clone, Copy, Default)]
struct Tokens([Option<u64>; 6]);

impl Tokens {
    fn read(usage: &Value) -> Self {
        let spellings: [&[&str]; 6] = [
            &["inputTokens", "input_tokens"],
            &[
                "cachedReadTokens",
                "cachedInputTokens",
                "cached_read_tokens",
                "cache_read_input_tokens",
            ],
            &["cachedWriteTokens", "cached_write_tokens", "cache_creation_input_tokens"],
            &["outputTokens", "output_tokens"],
            &["thoughtTokens", "reasoningOutputTokens", "thought_tokens"],
            &["totalTokens", "total_tokens"],
        ];
        Self(spellings.map(|keys| keys.iter().find_map(|key| usage[*key].as_u64())))
    }

    fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    fn add(&mut self, more: Self) {
        for (sum, more) in self.0.iter_mut().zip(more.0) {
            *sum = more.map(|more| sum.unwrap_or(0).saturating_add(more)).or(*sum);
        }
    }

    /// A total that has shrunk was started again.
    fn since(self, earlier: Self) -> Self {
        let pairs = || self.0.iter().zip(earlier.0);
        if pairs().any(|(now, earlier)| now.is_some() && *now < earlier) {
            return self;
        }
        Self(std::array::from_fn(|at| self.0[at].map(|now| now - earlier.0[at].unwrap_or(0))))
    }
}

/// A session's running totals.
pub(crate) struct Totals {
    tokens: Tokens,
    /// Unknown in a reopened session until the agent reports it.
    cost: Option<f64>,
}

impl Totals {
    pub(crate) fn new(is_new_session: bool) -> Self {
        Self { tokens: Tokens::default(), cost: is_new_session.then_some(0.0) }
    }

    pub(crate) fn observe(&mut self, update: &Value) {
        if update["sessionUpdate"] == "usage_update" {
            self.cost = update["cost"]["amount"].as_f64().or(self.cost);
        }
    }
}

/// Adds up one turn, which may take several prompts.
pub(crate) struct Meter {
    rules: UsageRules,
    tokens: Tokens,
    /// From chunks of the prompt that is running.
    chunked: Tokens,
    cost_before: Option<f64>,
    context: Usage,
    /// The turn has used a tool, and so has called its model more than once.
    pub used_tools: bool,
    /// It has done so for another reason.
    pub was_continued: bool,
    replies: usize,
}

impl Meter {
    pub(crate) fn new(rules: UsageRules, totals: &Totals) -> Self {
        let (tokens, chunked) = Default::default();
        Self {
            rules,
            tokens,
            chunked,
            cost_before: totals.cost,
            context: Usage::default(),
            used_tools: false,
            was_continued: false,
            replies: 0,
        }
    }

    pub(crate) fn read_update(&mut self, update: &Value, totals: &mut Totals) {
        totals.observe(update);
        self.context.context_used = update["used"].as_u64().or(self.context.context_used);
        self.context.context_size = update["size"].as_u64().or(self.context.context_size);
        if let Some((total, before)) = update["cost"]["amount"].as_f64().zip(self.cost_before) {
            let amount = if total >= before { total - before } else { total };
            self.context.cost = Some(Cost {
                // Subtraction leaves noise in the last digits.
                amount: (amount * 1e12).round() / 1e12,
                currency: update["cost"]["currency"].as_str().unwrap_or("USD").into(),
            });
        }
    }

    pub(crate) fn read_chunk_meta(&mut self, meta: &Value) {
        self.chunked.add(Tokens::read(&meta["usage"]));
    }

    pub(crate) fn read_reply(&mut self, reply: &Value, totals: &mut Totals) {
        self.replies += 1;
        let chunked = std::mem::take(&mut self.chunked);
        let places =
            [&reply["usage"], &reply["_meta"]["usage"], &reply["_meta"]["quota"]["token_count"]];
        let replied = places.into_iter().map(Tokens::read).find(|tokens| !tokens.is_empty());
        self.tokens.add(match (self.rules.counts, replied) {
            (Counts::ChunkMeta, _) if !chunked.is_empty() => chunked,
            (_, None) => chunked,
            (Counts::SessionTotal, Some(total)) => {
                total.since(std::mem::replace(&mut totals.tokens, total))
            }
            (_, Some(tokens)) => tokens,
        });
    }

    /// The context and cost so far, without token counts.
    pub(crate) fn context(&self) -> Usage {
        self.context.clone()
    }

    pub(crate) fn total(&self) -> Usage {
        if self.rules.counts == Counts::LastCall && self.used_tools {
            // A part of the turn's tokens must not pass for all of them.
            return self.context();
        }
        let [input, cached, written, output, reasoning, total] = self.tokens.0;
        let plus = |base: Option<u64>, included: bool, part: Option<u64>| {
            base.map(|base| base.saturating_add(part.filter(|_| !included).unwrap_or(0)))
        };
        // Where the profile is silent: what the agent's total has beyond input and output.
        let beyond =
            total.zip(plus(input, false, output)).map(|(total, both)| total.saturating_sub(both));
        let caches = cached.unwrap_or(0).saturating_add(written.unwrap_or(0));
        let seems_apart = |part: Option<u64>, other| {
            beyond.is_some_and(|it| Some(it) == part || Some(it) == plus(part, false, other))
        };
        let exceeds_input = input.is_some_and(|input| caches > input);
        let has_cached = self
            .rules
            .input_includes_cached
            .unwrap_or(!exceeds_input && !seems_apart(Some(caches), reasoning));
        let has_reasoning = self.rules.output_includes_reasoning.unwrap_or(
            !seems_apart(reasoning, Some(caches)) || (beyond == Some(caches) && !has_cached),
        );
        Usage {
            input_tokens: plus(plus(input, has_cached, cached), has_cached, written),
            cached_input_tokens: cached,
            cache_write_tokens: written,
            output_tokens: plus(output, has_reasoning, reasoning),
            reasoning_tokens: reasoning,
            is_one_call: input.is_some()
                && self.replies == 1
                && !self.used_tools
                && !self.was_continued,
            ..self.context()
        }
    }
}
