use rig_core::completion::{
    CacheRetention, CompletionRequest, Effort, FinishReason, GenerationOptions, OnUnsupported,
    Reasoning, ServiceTier, Verbosity,
};
use rig_core::error::ProviderError;
use serde_json::{Value, json};

use crate::Scripted;

async fn options_in_force(scripted: &Scripted, request: CompletionRequest) -> Value {
    let state = scripted.model.call(request).await.unwrap().text();
    serde_json::from_str::<Value>(&state).unwrap()["options"].take()
}

#[tokio::test]
async fn model_effort_and_additional_params_set_the_agents_options() {
    let scripted = Scripted::new();
    let request = CompletionRequest::new("@@state").model("large").reasoning(Effort::High);
    let styled = request.clone().additional_params(json!({"style": "long", "verbose": true}));
    let options = options_in_force(&scripted, styled).await;
    let values = ["model", "effort", "style"].map(|id| &options[id]);
    assert_eq!(values, ["large", "high", "long"]);
    assert!(options["verbose"].to_string().contains("true"), "{options}");

    let overridden = request.additional_params(json!({"effort": "low"}));
    assert_eq!(options_in_force(&scripted, overridden).await["effort"], "low");
}

#[tokio::test]
async fn the_clients_model_holds_when_the_request_names_none() {
    let scripted = Scripted::with(Default::default(), |client| client.model("large"));
    let options = options_in_force(&scripted, CompletionRequest::new("@@state")).await;
    assert_eq!(options["model"], "large");
}

#[tokio::test]
async fn stop_sequences_and_the_token_cap_end_the_answer() {
    let scripted = Scripted::new();
    let request = CompletionRequest::new("@@echo one two three");
    let stopped = scripted.model.call(request.clone().stop([" three"])).await.unwrap();
    assert_eq!(stopped.text(), "one two");
    assert_eq!(stopped.finish_reason(), Some(FinishReason::Stop));
    let capped = scripted.model.call(request.max_tokens(1)).await.unwrap();
    assert_eq!(capped.text().trim(), "one");
    assert_eq!(capped.finish_reason(), Some(FinishReason::Length));
}

#[tokio::test]
async fn an_option_that_acp_lacks_is_refused_by_name_unless_it_is_to_be_ignored() {
    let scripted = Scripted::new();
    let request = || CompletionRequest::new("Hi");
    for (name, request) in [
        ("top_p", request().top_p(0.5)),
        ("seed", request().seed(1)),
        ("cache", request().cache(CacheRetention::Long)),
        ("verbosity", request().verbosity(Verbosity::Low)),
        ("service_tier", request().service_tier(ServiceTier::Flex)),
        ("parallel_tool_calls", request().parallel_tool_calls(false)),
        ("reasoning", request().reasoning(Reasoning::Off)),
        ("reasoning", request().reasoning(Reasoning::Budget { tokens: 9 })),
    ] {
        match scripted.model.call(request.clone()).await {
            Err(ProviderError::UnsupportedOption(refusal)) => assert_eq!(refusal.option, name),
            other => panic!("{name} gave {other:?}"),
        }
        let lenient = request.on_unsupported(OnUnsupported::Ignore);
        assert_eq!(scripted.model.call(lenient).await.unwrap().text(), "ok");
    }
    let usual = GenerationOptions::new().parallel_tool_calls(true).service_tier(ServiceTier::Auto);
    scripted.model.call(request().options(usual).temperature(0.5)).await.unwrap();
}

#[tokio::test]
async fn additional_params_that_mean_nothing_to_the_agent_are_errors() {
    let scripted = Scripted::new();
    for (params, expected) in [
        (json!({"styl": "long"}), "did you mean \"style\""),
        (json!({"thinking": {"budget": 1}}), "\"thinking\" in `additional_params` must be"),
        (json!({"stop": 1}), "a list of strings"),
        (json!({"tools": [{"type": "web_search"}]}), "no provider-hosted tools"),
    ] {
        let request = CompletionRequest::new("Hi").additional_params(params);
        let error = scripted.model.call(request).await.unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
    assert!(scripted.prompts().is_empty());
}
