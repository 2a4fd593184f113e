//! What an agent is told of the caller's tools, and what the caller is told of its calls.

use acp_llm::{Tool, ToolChoice, ToolResult};

use crate::support::*;

fn with_tool(request: impl Into<Request>, parameters: &Value) -> Request {
    request.into().tools([Tool::new("read", "Reads.", parameters.clone())])
}

/// The tool as an agent with this profile lists it.
async fn offered(profile: &str, parameters: Value) -> Value {
    let agent = ScriptedAgent::new();
    let client = with_profile(&agent, profile).build().unwrap();
    report(&client, with_tool("@@tools", &parameters)).await[0].take()
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn description(of: &Value) -> &str {
    of["description"].as_str().unwrap()
}

#[tokio::test]
async fn a_plain_schema_is_offered_as_it_is() {
    let mut schema =
        object(json!({"z": {"type": "integer", "minimum": 1}, "a": {"$ref": "#/$defs/A"}}));
    schema["required"] = json!(["z"]);
    schema["$defs"] = json!({"A": object(json!({"next": {"$ref": "#/$defs/A"}}))});
    let tool = offered("", schema.clone()).await;
    assert_eq!(tool["inputSchema"].to_string(), schema.to_string());
    assert_eq!(description(&tool), "Reads.");
}

#[tokio::test]
async fn an_enum_that_an_agent_would_turn_into_strings_is_put_in_words() {
    let given = object(json!({"level": {"enum": [1, 2]}, "word": {"enum": ["a"]}}));
    let expected = object(json!({
        "level": {"type": "integer", "description": r#"Its schema also has: {"enum":[1,2]}"#},
        "word": {"enum": ["a"], "type": "string"},
    }));
    let tool = offered("tools.schema.enums-become-strings = true", given).await;
    assert_eq!(tool["inputSchema"], expected);
}

#[tokio::test]
async fn what_an_agent_would_choke_on_is_rewritten_or_put_in_words() {
    let given = json!({"type": "OBJECT", "required": null, "properties": {
        "any": true,
        "never": false,
        "list": {"type": "array"},
        "level": {"enum": [1, 2]},
        "file": {"type": "file"},
        "far": {"$ref": "other.json"},
        "short": "string",
    }});
    let expected = object(json!({
        "any": {},
        "never": {"not": {}},
        "list": {"type": "array", "items": {}},
        "level": {"enum": [1, 2], "type": "integer"},
        "file": {"description": r#"Its schema also has: {"type":"file"}"#},
        "far": {"description": r#"Its schema also has: {"$ref":"other.json"}"#},
        "short": {"description": "string"},
    }));
    assert_eq!(offered("", given).await["inputSchema"], expected);
    for nothing in
        [json!(null), json!(true), json!([]), json!({"type": ["object", "null"], "properties": []})]
    {
        assert_eq!(offered("", nothing).await["inputSchema"], object(json!({})));
    }
}

#[tokio::test]
async fn the_top_becomes_one_object() {
    let (a, b) = (json!({"a": {"type": "string"}}), json!({"b": {"type": "number"}}));
    let both = object(json!({"a": a["a"], "b": b["b"]}));
    let joined = json!({"allOf": [{"$ref": "#/definitions/A"}, object(b.clone())], "definitions": {"A": object(a.clone())}});
    let tool = offered("", joined).await;
    assert_eq!((&tool["inputSchema"], description(&tool)), (&both, "Reads."));

    let either = json!({"oneOf": [{"properties": a, "required": ["a"]}, object(b)]});
    let tool = offered("", either.clone()).await;
    assert_eq!(tool["inputSchema"], both);
    assert!(description(&tool).ends_with(&either.to_string()));

    let tree = offered("", object(json!({"child": {"$ref": "#"}}))).await;
    let mut expected = object(json!({"child": {"$ref": "#/$defs/Root"}}));
    expected["$defs"] = json!({"Root": expected});
    assert_eq!(tree["inputSchema"], expected);
}

#[tokio::test]
async fn what_the_agent_would_drop_is_told_in_descriptions() {
    let profile = r#"[tools.schema]
        keeps = ["type", "properties", "description", "items"]
        sorts-properties = true
        size-limit = 1000"#;
    let pair = json!({"type": "array", "prefixItems": [{"type": "string"}], "items": false});
    let given =
        object(json!({"z": {"type": "integer", "description": "Zed.", "minimum": 1}, "a": pair}));
    let tool = offered(profile, given).await;
    let (schema, pair) = (&tool["inputSchema"], &tool["inputSchema"]["properties"]["a"]);
    assert_eq!(
        description(&schema["properties"]["z"]),
        "Zed.\nIts schema also has: {\"minimum\":1}"
    );
    assert!(description(pair).ends_with(r#"{"prefixItems":[{"type":"string"}],"items":false}"#));
    assert_eq!(pair["items"], json!({}));
    assert!(description(schema).ends_with(r#"order: ["z","a"]"#));
    assert_eq!(description(&tool), "Reads.");

    let large = object(json!({"a": {"description": "x".repeat(1000)}}));
    let open = json!({"additionalProperties": {"type": "number"}});
    for (profile, given) in
        [(profile, large), ("tools.schema.forbids-other-arguments = true", open)]
    {
        assert!(description(&offered(profile, given.clone()).await).ends_with(&given.to_string()));
    }
}

#[tokio::test]
async fn arguments_come_back_under_their_own_names_and_without_the_agents() {
    let agent = ScriptedAgent::new();
    let client = with_profile(&agent, "tools.schema.added-arguments = ['wait']").build().unwrap();
    let mut given = object(json!({"a b": {}, "a_b": {}, "$top": {}, "wait": {}}));
    given["required"] = json!(["$top"]);
    let schema = report(&client, with_tool("@@tools", &given)).await[0]["inputSchema"].take();
    let names: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
    assert_eq!((&**names[1], &**names[2], &schema["required"]), ("a_b", "_top", &json!(["_top"])));
    assert_eq!(description(&schema["properties"]["_top"]), "This is the argument \"$top\".");

    let mut arguments: Value = names.into_iter().zip(0..).collect();
    arguments["wait"] = true.into();
    let response = client.generate(with_tool(format!("@@tool read {arguments}"), &given)).await;
    let expected = json!({"a b": 0, "a_b": 1, "$top": 2, "wait": 3});
    assert_eq!(response.unwrap().tool_calls[0].arguments, expected);
}

#[tokio::test]
async fn a_number_that_may_have_been_rounded_brings_a_notice() {
    let agent = ScriptedAgent::new();
    for (profile, number, notices) in [
        ("", "9007199254740991", 0),
        ("", "1234567890123456800", 1),
        ("tools.exact-numbers = true", "1234567890123456789", 0),
        ("tools.exact-numbers = true", "123456789012345678901234567890", 1),
    ] {
        let client = with_profile(&agent, profile).build().unwrap();
        let request = with_tool(format!("@@tool read {{\"ids\": [{number}]}}"), &Value::Null);
        assert_eq!(client.generate(request).await.unwrap().notices.len(), notices, "{number}");
    }
}

#[tokio::test]
async fn the_tool_list_the_transcript_and_the_demand_agree_on_names() {
    let (agent, profile) = (ScriptedAgent::new(), "tools.name-prefix = 'mcp__caller__'");
    let given = object(json!({"a b": {}}));
    assert!(description(&offered(profile, given.clone()).await).contains("the tool \"read\""));

    let script = r#"@@tool read {"a_b": 1}"#;
    let first = client(&agent).generate(with_tool(script, &given)).await.unwrap();
    let results = Message::tool_results([ToolResult::new(&first.tool_calls[0].id, "x")]);
    let history = [Message::user(script), first.message(), results.with(script)];
    let request = with_tool(history, &given).tool_choice(ToolChoice::Named("read".into()));
    with_profile(&agent, profile).build().unwrap().generate(request).await.unwrap();
    let prompt = last_prompt(&agent);
    assert!(prompt.contains("name=\"mcp__caller__read\">\n{\"a_b\":1}"), "{prompt}");
    assert!(prompt.contains("calling the tool mcp__caller__read "), "{prompt}");
}

#[tokio::test]
async fn references_that_fan_out_chain_or_loop_are_never_expanded() {
    let next = |at: usize| json!({"$ref": format!("#/$defs/d{}", (at + 1) % 5000)});
    let links = (0..5000).map(|at| (format!("d{at}"), json!({"allOf": [next(at), next(at)]})));
    let given = json!({"$ref": "#/$defs/d0", "properties": {"a": next(0)}, "$defs": links.collect::<Value>()});
    let size = given.to_string().len();
    assert!(offered("", given).await.to_string().len() < 3 * size);
}

#[tokio::test]
async fn an_agent_that_lists_tools_when_prompted_is_waited_for_only_once() {
    let agent = ScriptedAgent::new().list_tools_on_prompt();
    let client = client(&agent);
    let began = std::time::Instant::now();
    for _ in 0..8 {
        let response = client.generate(with_tool("@@tool read {}", &Value::Null)).await.unwrap();
        assert_eq!(response.tool_calls[0].name, "read");
    }
    // A short wait for each would take 16 s, and one long wait 20 s.
    assert!(began.elapsed().as_secs() < 14);
}

#[tokio::test]
async fn an_agent_that_is_only_slow_to_list_them_gets_another_session_and_longer() {
    let agent = ScriptedAgent::new().list_tools_after_ms(4000);
    let listed = report(&client(&agent), with_tool("@@tools", &Value::Null)).await;
    assert_eq!(listed[0]["name"], "read");
}

#[tokio::test]
async fn tools_that_the_agent_never_lists_are_an_error() {
    for (profile, prompted) in
        [("", 1), ("tools.listed-on-prompt = true", 1), ("tools.listed-on-prompt = false", 0)]
    {
        let agent = ScriptedAgent::new().list_tools_after_ms(600_000);
        let deadlines = Deadlines { open: ms(2000), ..Deadlines::default() };
        let client = with_profile(&agent, profile).deadlines(deadlines).build().unwrap();
        let error = failure(&client, with_tool("@@echo no tools here", &Value::Null)).await;
        assert_error(&error, ErrorKind::Agent, &["never listed your tools"]);
        assert!(error.partial().is_none_or(|partial| partial.text.is_empty()));
        assert_eq!(prompts(&agent).len(), prompted);
    }
}
