use crate::support::*;

#[tokio::test]
async fn info_lists_what_can_be_chosen_without_a_prompt() {
    for agent in [ScriptedAgent::new(), ScriptedAgent::new().legacy_models()] {
        let info = client(&agent).info().await.unwrap();
        let models = info.models().unwrap();
        assert_eq!((&*models.current, &*models.choices[1].id), ("small", "large"));
        assert_eq!(info.modes().unwrap().choices.len(), 3);
        assert_eq!(
            info.commands.iter().map(|it| &*it.name).collect::<Vec<_>>(),
            ["status", "logout"]
        );
        assert!(info.capabilities.images && prompts(&agent).is_empty());
    }
}

#[tokio::test]
async fn the_model_is_set_in_either_form_and_reported_as_confirmed() {
    for agent in [ScriptedAgent::new(), ScriptedAgent::new().legacy_models()] {
        let response = builder(&agent)
            .model("LARGE")
            .mode("plan")
            .build()
            .unwrap()
            .generate("@@state")
            .await
            .unwrap();
        let state: Value = serde_json::from_str(&response.text).unwrap();
        assert_eq!(
            (&state["options"]["model"], &state["options"]["mode"]),
            (&json!("large"), &json!("plan"))
        );
        assert_eq!(response.model.as_deref(), Some("large"));
    }
}

#[tokio::test]
async fn an_unknown_or_ignored_choice_is_an_error_that_lists_the_choices() {
    let (agent, client) = scripted();
    let hi = || Request::from("hi");
    assert_error(
        &failure(&client, hi().model("lage")).await,
        ErrorKind::InvalidInput,
        &["did you mean \"large\"", "small, large"],
    );
    assert_error(
        &failure(&client, hi().option("colour", "red")).await,
        ErrorKind::Unsupported,
        &["colour", "style"],
    );
    assert!(prompts(&agent).is_empty());
    let deaf = ScriptedAgent::new().ignore_options();
    assert_error(
        &failure(&self::client(&deaf), hi().model("large")).await,
        ErrorKind::Unsupported,
        &["ignored", "small, large"],
    );
    let simple = ScriptedAgent::new().legacy_models();
    assert_error(
        &failure(&self::client(&simple), hi().effort("high")).await,
        ErrorKind::Unsupported,
        &["effort", "model, mode"],
    );
}

#[tokio::test]
async fn effort_has_three_names_survives_a_change_of_model_and_goes_back_when_not_asked_for() {
    let (_agent, client) = scripted();
    let mut messages = Vec::new();
    let turns = [
        (vec![("reasoning_effort", "high"), ("style", "long")], ["small", "high", "long"]),
        (vec![("thought_level", "high"), ("model", "large")], ["large", "high", "short"]),
        (vec![("effort", "low")], ["small", "low", "short"]),
        (vec![], ["small", "medium", "short"]),
    ];
    for (options, expected) in turns {
        messages.push(Message::user("@@state"));
        let request = options
            .into_iter()
            .fold(Request::from(&messages), |it, (id, value)| it.option(id, value));
        let response = client.generate(request).await.unwrap();
        let state: Value = serde_json::from_str(&response.text).unwrap();
        assert_eq!(["model", "effort", "style"].map(|id| state["options"][id].clone()), expected);
        assert_ne!(response.continuity, Continuity::Transcript);
        messages.push(response.message());
    }
}

#[tokio::test]
async fn a_mode_option_or_command_that_would_defeat_the_policy_is_refused() {
    let agent = ScriptedAgent::new();
    let profile =
        "unsafe-commands = ['logout']\n[[setup]]\nwhen = ['!approve-all']\noptions.style = 'short'";
    let client = with_profile(&agent, profile).build().unwrap();
    let open = with_profile(&agent, profile).permissions(Policy::ApproveAll).build().unwrap();
    let hi = || Request::from("hi");
    for request in [
        hi().mode("yolo"),
        hi().option("mode", "YOLO"),
        hi().option("style", "long"),
        Request::command("logout", ""),
    ] {
        assert_error(
            &failure(&client, request.clone()).await,
            ErrorKind::InvalidInput,
            &["defeat", "approve-all"],
        );
        open.generate(request).await.unwrap();
    }
}

#[tokio::test]
async fn a_slash_command_is_a_call_of_its_own() {
    let (_agent, client) = scripted();
    assert_eq!(text(&client, Request::command("/status", "now")).await, "ran command status now");
    assert_error(
        &failure(&client, Request::command("stats", "")).await,
        ErrorKind::Unsupported,
        &["status, logout"],
    );
}
