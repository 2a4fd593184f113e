//! The journal through which a named session's turns reach its file.

use crate::named::{file, texts};
use crate::support::*;

fn messages_in_file(agent: &ScriptedAgent) -> usize {
    let stored: Value = serde_json::from_slice(&std::fs::read(file(agent)).unwrap()).unwrap();
    stored["messages"].as_array().unwrap().len()
}

#[tokio::test]
async fn the_file_alone_holds_a_session_soon_after_a_turn_and_at_the_close() {
    let (agent, client) = scripted();
    let session = client.session("work");
    for question in ["first", "second"] {
        session.generate(question).await.unwrap();
    }
    let journal = file(&agent).with_extension("journal");
    until(|| !journal.exists()).await;
    assert_eq!(messages_in_file(&agent), 4);
    session.generate("third").await.unwrap();
    client.close().await;
    assert_eq!((messages_in_file(&agent), journal.exists()), (6, false));
}

/// The file and the journal of a session of two turns, as a killed process leaves them.
async fn left_by_a_kill(agent: &ScriptedAgent) -> [(std::path::PathBuf, Vec<u8>); 2] {
    let client = client(agent);
    for question in ["first", "second"] {
        client.session("work").generate(question).await.unwrap();
    }
    let paths = [file(agent), file(agent).with_extension("journal")];
    let files = paths.map(|path| (path.clone(), std::fs::read(path).unwrap()));
    client.close().await;
    files
}

#[tokio::test]
async fn a_journal_that_a_power_cut_tore_anywhere_loses_at_most_its_turn() {
    let agent = ScriptedAgent::new().store();
    let [(path, base), (journal, changes)] = left_by_a_kill(&agent).await;
    let session = client(&agent).session("work");
    std::fs::write(path, base).unwrap();
    for cut in 0..=changes.len() {
        for padding in [0, changes.len() - cut] {
            std::fs::write(&journal, [&changes[..cut], &vec![0; padding]].concat()).unwrap();
            assert_eq!(texts(&session).len(), if cut == changes.len() { 4 } else { 2 }, "{cut}");
        }
    }
    std::fs::write(&journal, &changes[..changes.len() - 9]).unwrap();
    let response = session.generate("@@history").await.unwrap();
    assert!(response.text.contains("first") && !response.text.contains("second"), "{response:?}");
    session.generate("fourth").await.unwrap();
    assert_eq!(texts(&session), ["first", "ok", "@@history", &response.text, "fourth", "ok"]);
}

#[tokio::test]
async fn a_journal_that_its_file_holds_already_is_not_added_again() {
    let agent = ScriptedAgent::new().store();
    let [_, (journal, changes)] = left_by_a_kill(&agent).await;
    std::fs::write(&journal, changes).unwrap();
    let session = client(&agent).session("work");
    session.generate("third").await.unwrap();
    assert_eq!(texts(&session), ["first", "ok", "second", "ok", "third", "ok"]);
    session.remove().await.unwrap();
    assert_eq!(journal.parent().unwrap().read_dir().unwrap().count(), 0);
}
