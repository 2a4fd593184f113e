use std::sync::Arc;

/// Tells the caller why a start takes long.
#[derive(Clone, Default)]
pub(crate) struct Progress(Option<Arc<dyn Fn(String) + Send + Sync>>);

impl Progress {
    pub(crate) fn new(tell: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(tell)))
    }

    pub(crate) fn tell(&self, notice: String) {
        tracing::info!("{notice}");
        self.0.iter().for_each(|tell| tell(notice.clone()));
    }
}
