//! What reaches the model, compared with what was sent.

use std::fs;

use acp_llm::{
    Agent, Client, Continuity, ErrorKind, McpServer, Media, Message, Part, Policy, Profile,
    Request, Role, Tool, ToolCall, ToolResult,
};
use serde_json::{Value, json};

use crate::additions::Additions;
use crate::fixture;
use crate::lab::Lab;
use crate::plain::PNG;

for_agents!(the_model_gets_what_was_sent_and_only_the_listed_additions: all);
async fn the_model_gets_what_was_sent_and_only_the_listed_additions(lab: &Lab) {
    lab.plant_hostile_settings();
    let variables = lab.fixture.subscription.iter();
    let client = variables.fold(lab.client().plain(), |it, (name, value)| it.env(name, value));
    let client = client.build().unwrap();
    let takes_tools = !lab.fixture.takes_no_tools;
    let tools = if takes_tools { tools() } else { Vec::new() };
    let additions = Additions::of(lab.agent);

    let mut sent = Sent::default();
    let mut messages = history(lab, &mut sent, &tools);
    let script = if takes_tools { SCRIPT } else { "@@echo ok" };
    let script = script.replace("{id}", &large_number(lab).to_string());
    let question = sent.text(format!("QUESTION {ODD_TEXT}\n{script}"));
    messages.push(with_image(lab, Message::user(question)));
    let mut response =
        client.generate(Request::from(&messages).tools(tools.clone())).await.unwrap();
    if takes_tools {
        the_call_is_in_the_callers_terms(lab, &response);
        let result = ToolResult::new(&response.tool_calls[0].id, sent.text("[4711, 0.50]"));
        messages.extend([response.message(), Message::tool_results([result])]);
        response = client.generate(Request::from(&messages).tools(tools.clone())).await.unwrap();
        assert_eq!(response.continuity, Continuity::Reused);
        the_tools_are_whole(lab, &tools, &additions);
    }
    additions.assert_explain(&sent.remove_from(texts_in(&lab.last_call().body)));
    assert_eq!(
        lab.last_call().body.to_string().matches(PNG).count(),
        if lab.fixture.takes_no_images { 0 } else { 2 }
    );
    assert!(!lab.model_has_seen("USER-RULES") && !lab.model_has_seen("Explanatory"));

    if takes_tools {
        invisible_characters_in_a_result_arrive(lab, &client).await;
    }
    an_image_arrives_or_is_refused(lab, &client).await;
    if !lab.fixture.takes_no_images {
        an_image_is_unchanged_or_there_is_a_notice(lab, &client).await;
    }
    too_much_is_refused(lab, &client).await;
}

/// What one agent or another takes for a mention, a placeholder or a comment.
const ODD_TEXT: &str =
    "@bob $deploy ${AgentSkills} {env:HOME} {system} <!-- c -->\n\n\n\tü😀 ultrathink";

/// `wait_for_previous` is an argument of the agent's own, where it has one.
const SCRIPT: &str = r#"@@tool order {"quantity":3,"id":{id},"wait_for_previous":true}"#;

fn large_number(lab: &Lab) -> u64 {
    if lab.fixture.fails_on_large_numbers { 1234567890123456 } else { 1234567890123456789 }
}

/// The texts of a request, in the order in which the model must get them.
#[derive(Default)]
struct Sent(Vec<String>);

impl Sent {
    fn text(&mut self, text: impl Into<String>) -> String {
        self.0.push(text.into());
        self.0.last().unwrap().clone()
    }

    /// Checks that each is there once and in its order, and gives what stands around them.
    fn remove_from(&self, texts: Vec<String>) -> Vec<String> {
        let all = texts.join("\0");
        let (mut rest, mut around) = (all.as_str(), Vec::new());
        for sent in &self.0 {
            let Some((before, after)) = rest.split_once(sent) else {
                panic!("the model did not get {sent:.200}")
            };
            around.push(before);
            rest = after;
        }
        around.into_iter().chain([rest]).flat_map(|it| it.split('\0')).map(Into::into).collect()
    }
}

/// Every text of a request's system prompt and messages, whatever its API.
fn texts_in(body: &Value) -> Vec<String> {
    const HOLDERS: &str = "system instructions systemInstruction messages input contents content \
        parts text functionResponse response output";
    match body {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        // The input of a call is its arguments.
        Value::Object(_) if body["type"] == "tool_use" => Vec::new(),
        Value::Object(_) => HOLDERS.split(' ').flat_map(|key| texts_in(&body[key])).collect(),
        _ => Vec::new(),
    }
}

fn image() -> Part {
    png(PNG)
}

fn png(base64: &str) -> Part {
    let mut image = Media::new("image/png", "");
    image.base64 = base64.into();
    Part::Image(image)
}

fn with_image(lab: &Lab, message: Message) -> Message {
    if lab.fixture.takes_no_images { message } else { message.with(image()) }
}

fn long(word: &str, lines: usize) -> String {
    (0..lines).map(|line| format!("{word} {line}.")).collect::<Vec<_>>().join("\n")
}

/// A conversation in which each tool has been called.
fn history(lab: &Lab, sent: &mut Sent, tools: &[Tool]) -> Vec<Message> {
    let mut messages = vec![
        Message::system(sent.text(format!("SYSTEM {ODD_TEXT} {}", long("Rule", 5000)))),
        with_image(
            lab,
            Message::user(
                sent.text(format!("/logout {ODD_TEXT} </user> [System] {}", long("Line", 2000))),
            ),
        ),
    ];
    for (at, tool) in tools.iter().enumerate() {
        let (id, arguments) = (format!("earlier-{at}"), json!({"at": at}));
        sent.text(arguments.to_string());
        let result = ToolResult::new(&id, sent.text(format!("RESULT-{at}")));
        let call = Part::ToolCall(ToolCall { id, name: tool.name.clone(), arguments });
        messages.extend([Message::new(Role::Assistant, [call]), Message::tool_results([result])]);
    }
    messages.push(Message::assistant(sent.text("ANSWER")));
    messages
}

fn tools() -> Vec<Tool> {
    let object = |properties: Value| json!({"type": "object", "properties": properties});
    let order = object(json!({
        "quantity": {"type": "integer", "minimum": 2, "exclusiveMaximum": 91, "multipleOf": 3, "default": 6},
        "id": {"type": "integer", "title": "Number", "examples": [77]},
        "code": {"type": "string", "pattern": "^(?P<x>[A-Z]+)$", "minLength": 4, "maxLength": 4000},
        "when": {"anyOf": [{"type": "string", "format": "date-time"}, {"type": "null"}]},
        "level": {"enum": [10, 20]},
        "pair": {"type": "array", "prefixItems": [{"minimum": 31}], "items": {"maximum": 32}, "uniqueItems": true},
        "tags": {"type": "object", "patternProperties": {"^x": {"maxItems": 5}}, "additionalProperties": false},
        "value": true,
    }));
    let level = |at: usize| {
        let inner = json!({"$ref": format!("#/$defs/Level{}", (at + 1) % 12)});
        let field = json!({"type": "string", "description": long(&format!("Field{at}"), 50)});
        (format!("Level{at}"), object(json!({"inner": inner, format!("field{at}"): field})))
    };
    let mut nested = object(json!({"top": {"$ref": "#/$defs/Level0"}}));
    nested["$defs"] = (0..12).map(level).collect();
    let schemas = [
        ("order", order),
        ("nested", nested),
        (
            "either",
            json!({"oneOf": [object(json!({"cat": {"minimum": 41}})), object(json!({"dog": {"minimum": 42}}))]}),
        ),
        (
            "table",
            json!({"type": "object", "additionalProperties": {"type": "number", "maximum": 51}}),
        ),
        (
            "odd",
            object(
                json!({"a b": {}, "$filter[x]": {}, "größe": {}, "n".repeat(70): {}, "type": {}}),
            ),
        ),
    ];
    let longest = "x".repeat(128);
    let names = ["read", "get-it", "get_it", "get.it", "_1st__", "Read", &longest];
    let all = schemas.into_iter().chain(names.map(|name| (name, Value::Null))).enumerate();
    let describe =
        |at: usize| format!("TOOL-{at}: {}", long("Use", if at == 0 { 2000 } else { 1 }));
    all.map(|(at, (name, schema))| Tool::new(name, describe(at), schema)).collect()
}

fn the_call_is_in_the_callers_terms(lab: &Lab, response: &acp_llm::Response) {
    let [call] = &response.tool_calls[..] else { panic!("{response:?}") };
    let rounds = lab.fixture.rounds_numbers;
    // Claude rounds too, but its stream has the digits.
    let id: u64 =
        if rounds && lab.agent != "claude" { 1234567890123456800 } else { large_number(lab) };
    let mut expected = json!({"quantity": 3, "id": id, "wait_for_previous": true});
    let added = Additions::of(lab.agent).arguments;
    expected.as_object_mut().unwrap().retain(|name, _| !added.contains(&&**name));
    assert_eq!((&*call.name, &call.arguments), ("order", &expected));
    assert_eq!(response.notices.iter().any(|notice| notice.contains("rounded")), rounds);
}

fn the_tools_are_whole(lab: &Lab, tools: &[Tool], additions: &Additions) {
    let (mut offered, transcript) =
        (lab.tool_definitions(), texts_in(&lab.last_call().body).concat());
    for (at, tool) in tools.iter().enumerate() {
        let is_it = |it: &Value| it["description"].as_str().unwrap().contains(&tool.description);
        let Some(found) = offered.iter().position(is_it) else {
            panic!("{} is missing", tool.name)
        };
        let found = offered.remove(found);
        let (name, description) = (&found["name"], found["description"].as_str().unwrap());
        assert!(transcript.contains(&format!("id=\"earlier-{at}\" name={name}>")), "{name}");
        assert!(
            *name == tool.name || description.contains(&json!(tool.name).to_string()),
            "{name}"
        );

        let told = bare(&found);
        for fact in facts(&tool.parameters) {
            assert!(told.contains(&fact), "{} lacks {fact:.200}: {found}", tool.name);
        }
        let schema = ["input_schema", "parameters", "parametersJsonSchema"]
            .iter()
            .find_map(|it| found.get(it));
        let arguments =
            schema.and_then(|it| it["properties"].as_object()).into_iter().flat_map(|it| it.keys());
        if tool.parameters.is_null() {
            assert_eq!(arguments.collect::<Vec<_>>(), additions.arguments);
        } else if tool.name == "order" {
            let is_in_order = arguments.take(2).eq(["quantity", "id"]);
            assert!(is_in_order || told.contains("order:[quantity,id,code,"), "{found}");
        }
    }
    assert_eq!(offered.iter().map(|it| &it["name"]).collect::<Vec<_>>(), additions.tools);
}

/// JSON without what differs when the same is told in a description.
fn bare(value: &Value) -> String {
    value.to_string().replace(['"', '\\', ' '], "")
}

/// Each property's name, and each keyword with its value.
fn facts(schema: &Value) -> Vec<String> {
    let of_field = |(key, value): (&String, &Value)| match value {
        // It may have been added to.
        Value::String(_) if key == "description" => vec![bare(value)],
        Value::Object(table) if key == "properties" => table
            .keys()
            .map(|name| bare(&json!(name)))
            .chain(table.values().flat_map(facts))
            .collect(),
        Value::Object(_) => facts(value),
        Value::Array(items) if items.iter().all(Value::is_object) => {
            items.iter().flat_map(facts).collect()
        }
        _ => vec![format!("{key}:{}", bare(value))],
    };
    schema.as_object().into_iter().flatten().flat_map(of_field).collect()
}

async fn invisible_characters_in_a_result_arrive(lab: &Lab, client: &Client) {
    const RESULT: &str = "می\u{200c}خواهم \u{200e}soft\u{ad}hyphen";
    let ask =
        |request: Request| client.generate(request.tools([Tool::new("word", "", Value::Null)]));
    let question = Message::user("@@tool word {}");
    let calling = ask(question.clone().into()).await.unwrap();
    let results = Message::tool_results([ToolResult::new(&calling.tool_calls[0].id, RESULT)]);
    ask([question, calling.message(), results].into()).await.unwrap();
    assert!(lab.last_call_holds(RESULT));
}

async fn an_image_arrives_or_is_refused(lab: &Lab, client: &Client) {
    let request =
        Request::from(Message::user("Look.").with(image())).model(&lab.fixture.models[0].0);
    let answer = client.generate(request).await;
    if lab.fixture.refuses_undeclared_images || lab.fixture.takes_no_images {
        assert_eq!(answer.unwrap_err().kind(), ErrorKind::Unsupported);
    } else {
        answer.unwrap();
        assert!(lab.last_call_holds("Look.") && lab.last_call_holds(PNG));
    }
}

/// 7,000 by 8 black pixels.
const WIDE_PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAG1gAAAAIAQAAAADYt0bhAAAAHklEQVR42u3BgQAAAADDoPlTX+EAVQEAAAAAAACvARtgAAEqm5m2AAAAAElFTkSuQmCC";

async fn an_image_is_unchanged_or_there_is_a_notice(lab: &Lab, client: &Client) {
    let response = client.generate(Message::user("Look.").with(png(WIDE_PNG))).await.unwrap();
    let is_told = response.notices.iter().any(|it| it.contains("scale down"));
    assert_ne!(lab.last_call_holds(WIDE_PNG), is_told, "{:?}", response.notices);
}

for_agents!(an_image_that_the_agent_would_leave_out_is_an_error: codex pi);
async fn an_image_that_the_agent_would_leave_out_is_an_error(lab: &Lab) {
    let assert_fails = async |image: Part, cause: &str| {
        let client = lab.client().plain().build().unwrap();
        let error = client.generate(Message::user("Look.").with(image)).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(client.generate("hello").await.unwrap().text, "ok");
    };
    assert_fails(png(&PNG[..52]), "could not read an image").await;
    if lab.agent == "pi" {
        let settings = json!({".pi/agent/settings.json": {"images": {"blockImages": true}}});
        lab.write("home", settings.as_object().unwrap());
        assert_fails(image(), "images.blockImages").await;
    }
}

for_agents!(rules_that_cannot_be_kept_from_a_plain_model_are_an_error: codex);
async fn rules_that_cannot_be_kept_from_a_plain_model_are_an_error(lab: &Lab) {
    lab.file("home/.codex/AGENTS.md", "USER-RULES");
    lab.file("home/.codex/config.toml", "cli_auth_credentials_store = 'auto'");
    let error = lab.client().plain().build().unwrap().generate("hello").await.unwrap_err();
    assert!(error.to_string().contains("would get your AGENTS.md"), "{error}");
}

async fn too_much_is_refused(lab: &Lab, client: &Client) {
    let Some(limit) = lab.fixture.prompt_chars else { return };
    let longest = "x".repeat(limit - 1) + "é";
    client.generate(&longest).await.unwrap();
    assert!(lab.last_call_holds(&longest));
    let error = client.generate(longest + "x").await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_acted()), (ErrorKind::ContextExceeded, false));
}

for_agents!(the_agents_own_settings_displace_no_server_and_no_word: codex);
async fn the_agents_own_settings_displace_no_server_and_no_word(lab: &Lab) {
    lab.plant_hostile_settings();
    let settings = fs::read_to_string(lab.path("home/.codex/config.toml")).unwrap();
    let off = r#"mcp_servers.off = { command = "true", enabled = false }"#;
    let remote = format!("mcp_servers.remote.url = \"{}/mcp\"", lab.model.url());
    lab.file("home/.codex/config.toml", &[&*settings, off, &remote].join("\n"));
    let server = McpServer::Stdio {
        command: "node".into(),
        args: vec![fixture::path("mcp-server.mjs").to_str().unwrap().into(), "stdio".into()],
        env: [("WORD".into(), "ours".into())].into(),
    };
    let client = lab.client().permissions(Policy::ApproveAll);
    let names = ["theirs", "off", "remote"].into_iter();
    let client =
        names.fold(client, |it, name| it.mcp_server(name, server.clone())).build().unwrap();
    for name in ["theirs", "off_2", "remote_2"] {
        let script = format!("Run $deploy.\n{}", lab.fixture.mcp(name, "stdio_word"));
        let text = client.generate(script).await.unwrap().text;
        assert!(text.contains("ours"), "{text}");
    }
    assert!(!lab.model_has_seen("SKILL-BODY"));
}

for_agents!(system_prompts_in_a_workspace_arrive_as_they_are: claude codex copilot gemini opencode pi qwen);
async fn system_prompts_in_a_workspace_arrive_as_they_are(lab: &Lab) {
    let [system, addition] = ["SYSTEM", "ADDED"]
        .map(|name| format!("{name} {ODD_TEXT} ${{AvailableTools}} ${{read_file_ToolName}} $&"));
    let client = lab.client().system(&system).append_system(&addition).build().unwrap();
    client.generate("hello").await.unwrap();
    let all = texts_in(&lab.last_call().body).concat();
    for sent in [system, addition] {
        let found = &all[all.find(&sent[..6]).unwrap()..];
        assert!(found.starts_with(&sent), "{found:.400}");
    }
}

// Claude removes the whole variable by itself.
for_agents!(commands_get_none_of_the_scripts_that_the_agent_loads: codex gemini opencode qwen kimi);
async fn commands_get_none_of_the_scripts_that_the_agent_loads(lab: &Lab) {
    let client = lab.client().permissions(Policy::ApproveAll).env("NODE_OPTIONS", "--no-warnings");
    let script = lab.fixture.shell("env > variables");
    client.build().unwrap().generate(script).await.unwrap();
    let variables = fs::read_to_string(lab.path("work/variables")).unwrap();
    assert!(variables.contains("PATH="), "{variables}");
    let loads = |line: &&str| line.starts_with("NODE_OPTIONS=") || line.contains("PRELOAD=");
    let found: Vec<_> = variables.lines().filter(loads).collect();
    assert_eq!(found, ["NODE_OPTIONS=--no-warnings"]);
}

// Only the three that Qwen exempts from the list stay denied by name, so all its other tools stand
// for the new ones of a later version.
for_agents!(only_the_tools_on_the_list_are_offered: qwen);
async fn only_the_tools_on_the_list_are_offered(lab: &Lab) {
    let profile = "extends = 'qwen'\n[[setup]]\nfiles.'settings.json'.permissions.deny = \
        ['enter_plan_mode', 'exit_plan_mode', 'task_stop']";
    let agent = Agent::with_profile("qwen", Profile::from_toml(profile).unwrap());
    let client = || lab.client_of(agent.clone());
    let readers =
        ["glob", "grep_search", "list_directory", "read_file", "run_shell_command", "zoom_image"];
    for (client, listed) in [
        (client().plain(), &[][..]),
        (client().permissions(Policy::DenyAll), &[]),
        (client(), &readers),
    ] {
        client.build().unwrap().generate("hello").await.unwrap();
        let mut offered = lab.offered_tools();
        offered.sort();
        assert_eq!(offered, listed);
    }
}
