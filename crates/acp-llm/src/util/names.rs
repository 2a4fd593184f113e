//! Names that fit a narrow alphabet, and that stay apart when they are made to fit it.

use std::collections::HashSet;

/// Room for `_` and six hex digits.
const SUFFIX_BYTES: usize = 7;

/// The names that are taken.
#[derive(Default)]
pub(crate) struct UniqueNames(HashSet<String>);

impl UniqueNames {
    /// Whether `name` is up to `longest` ASCII letters, digits and characters of `punctuation`.
    pub(crate) fn is_plain(name: &str, punctuation: &str, longest: usize) -> bool {
        (1..=longest).contains(&name.len()) && name.chars().all(|c| is_allowed(c, punctuation))
    }

    /// `name`, with `_` for each character that is not allowed.
    pub(crate) fn spell(name: &str, punctuation: &str) -> String {
        name.replace(|c| !is_allowed(c, punctuation), "_")
    }

    /// Takes a plain name that is as like `wanted` as it can be.
    pub(crate) fn claim(&mut self, wanted: &str, punctuation: &str, longest: usize) -> String {
        let spelt = Self::spell(wanted, punctuation);
        let start = &spelt[..spelt.len().min(longest.saturating_sub(SUFFIX_BYTES))];
        let (mut name, mut hasher) = (spelt.clone(), blake3::Hasher::new());
        hasher.update(wanted.as_bytes());
        while !Self::is_plain(&name, punctuation, longest) || !self.0.insert(name.clone()) {
            name = format!("{start}_{}", &hasher.finalize().to_hex()[..SUFFIX_BYTES - 1]);
            // Many may want the same name, and must not all try the same series.
            hasher.update(&self.0.len().to_le_bytes());
        }
        name
    }
}

impl<T: Into<String>> FromIterator<T> for UniqueNames {
    fn from_iter<I: IntoIterator<Item = T>>(names: I) -> Self {
        Self(names.into_iter().map(Into::into).collect())
    }
}

fn is_allowed(c: char, punctuation: &str) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || (c.is_ascii() && punctuation.contains(c))
}
