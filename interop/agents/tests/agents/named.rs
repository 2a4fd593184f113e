//! Sessions that outlive their process.

use acp_llm::{Continuity, ErrorKind};
use serde_json::json;

use crate::controls::assert_model;
use crate::lab::Lab;
use crate::processes;

fn assert_effort(lab: &Lab) {
    if let Some((level, pointer)) = &lab.fixture.effort {
        assert_eq!(lab.last_call().body.pointer(pointer), Some(&json!(level)));
    }
}

for_agents!(a_session_keeps_its_history_tuning_and_policy: all);
async fn a_session_keeps_its_history_tuning_and_policy(lab: &Lab) {
    lab.plant_hostile_settings();
    let [first_model, second_model] = &lab.fixture.models;
    let client = lab.client().build().unwrap();
    let session = client.session("review");
    session.set_model(&first_model.0).await.unwrap();
    match &lab.fixture.effort {
        Some((level, _)) => session.set_effort(level).await.unwrap(),
        None => {
            assert_eq!(session.set_effort("low").await.unwrap_err().kind(), ErrorKind::Unsupported)
        }
    }
    session.generate("first-question\n@@echo first-answer").await.unwrap();
    assert_model(lab, &first_model.1);
    assert_effort(lab);

    session.set_model(&second_model.0).await.unwrap();
    let second = session.generate("@@echo second-answer").await.unwrap();
    assert_model(lab, &second_model.1);
    assert_effort(lab);
    client.close().await;
    processes::assert_none_left().await;

    let client = lab.client().build().unwrap();
    let session = client.session("review");
    let third = session.generate("@@echo third-answer").await.unwrap();
    assert_eq!((&*third.text, third.continuity), ("third-answer", Continuity::Resumed));
    assert_eq!(third.session_id, second.session_id);
    assert!(lab.last_call_holds("first-question") && lab.last_call_holds("second-answer"));
    assert_model(lab, &second_model.1);
    assert_effort(lab);
    lab.assert_usage(&third, 1);

    let file = lab.path("work/by-edit");
    if let Err(error) = session.generate(lab.fixture.edit(&file)).await {
        assert_eq!(error.kind(), ErrorKind::PermissionRefused, "{error}");
    }
    assert!(lab.last_call_holds("by-edit") && !file.exists());
    client.close().await;
    assert_eq!(lab.marks(), [""; 0]);

    // With another store, only the agent knows the history.
    let client = lab.client().state_dir(lab.path("other-state")).build().unwrap();
    let adopted = client.resume(&third.session_id.unwrap()).generate("@@echo adopted").await;
    assert_eq!(adopted.unwrap().text, "adopted");
    assert!(lab.last_call_holds("first-question"));
}
