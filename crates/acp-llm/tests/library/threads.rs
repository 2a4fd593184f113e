//! Large work leaves a multi-threaded runtime's workers, wherever the call comes from.

use crate::support::*;

#[test]
fn a_large_call_works_in_a_local_set() {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().unwrap();
    tokio::task::LocalSet::new().block_on(&runtime, async {
        let (_agent, client) = scripted();
        let request = format!("@@big 300000\n{}", "word ".repeat(60_000));
        client.prepare_for([Message::system(request.clone())]).await.unwrap();
        assert_eq!(text(&client, request).await.len(), 300_000);
        assert!(client.doctor().await.problem.is_none());
    });
}
