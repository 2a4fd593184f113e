//! Any ACP agent as a language model.
