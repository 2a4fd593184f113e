use serde::{Deserialize, Serialize};

/// Text that replaces the agent's own system prompt, and text that follows it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SystemPrompt {
    pub replace: Option<String>,
    pub append: Option<String>,
}

pub(crate) fn join_paragraphs(first: Option<String>, second: Option<String>) -> Option<String> {
    match (first, second) {
        (Some(first), Some(second)) => Some(format!("{first}\n\n{second}")),
        (first, second) => first.or(second),
    }
}

impl SystemPrompt {
    /// Takes from `other` each part that this one leaves open.
    pub(crate) fn fill_from(&mut self, other: &Self) {
        self.replace = self.replace.take().or_else(|| other.replace.clone());
        self.append = self.append.take().or_else(|| other.append.clone());
    }
}
