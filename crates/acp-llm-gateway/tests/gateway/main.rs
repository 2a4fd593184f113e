//! Calls a gateway over HTTP on loopback, with the scripted agent behind it.
#![allow(clippy::unwrap_used, reason = "a helper that fails should fail its test")]
#![allow(clippy::duplicate_mod, reason = "each test runs on both kinds of runtime")]

use tokio::runtime::{Builder, Runtime};

#[path = "."]
mod current_thread {
    #[path = "suite.rs"]
    mod suite;

    fn runtime() -> super::Runtime {
        super::Builder::new_current_thread().enable_all().build().unwrap()
    }
}

#[path = "."]
mod multi_thread {
    #[path = "suite.rs"]
    mod suite;

    fn runtime() -> super::Runtime {
        super::Builder::new_multi_thread().worker_threads(4).enable_all().build().unwrap()
    }
}
