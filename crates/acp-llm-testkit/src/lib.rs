//! A scripted agent and a scripted model.
