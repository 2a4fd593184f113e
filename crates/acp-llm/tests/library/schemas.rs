//! Schemas as their generators write them mean the same for an answer and for a tool.

use acp_llm::{Format, Tool};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::support::*;

async fn fits(client: &Client, schema: &Value, answer: &Value) -> bool {
    let script = format!("@@echo {}", json!(answer.to_string()));
    match client.generate(Request::from(script).format(Format::Schema(schema.clone()))).await {
        Ok(_) => true,
        Err(error) if error.kind() == ErrorKind::InvalidOutput => false,
        Err(error) => panic!("{schema}: {error}"),
    }
}

async fn offered(client: &Client, parameters: &Value) -> Value {
    let request = Request::from("@@tools").tools([Tool::new("t", "", parameters.clone())]);
    report(client, request).await[0]["inputSchema"].take()
}

#[tokio::test]
async fn each_dialect_allows_and_forbids_what_its_generator_meant() {
    let (_agent, client) = scripted();
    let number = json!({"type": "number"});
    // The schema of a property, a value that fits it, and one that does not.
    let cases = json!([
        [{"type": "number", "nullable": true}, null, "1"],
        [{"type": "string", "enum": ["a"], "nullable": true}, null, "b"],
        [{"allOf": [{"$ref": "#/components/schemas/N"}], "nullable": true}, null, "1"],
        [{"$ref": "#/definitions/Page%5BN%5D", "x-nullable": true}, null, "1"],
        [{"type": "number", "minimum": 1, "exclusiveMinimum": true}, 2, 1],
        [{"type": "number", "maximum": 1, "exclusiveMaximum": false}, 1, 2],
        [{"type": "array", "items": [number], "additionalItems": false}, [1], [1, 2]],
        [{"type": "ARRAY", "items": {"type": "INTEGER"}, "min_items": "1"}, [1], []],
        [{"any_of": [{"type": "float"}, {"type": "dict"}]}, 1.5, "1"],
        [{"type": "object", "properties": [], "required": null, "enum": null}, {}, 1],
        [{"properties": {"a": {"type": "number", "required": true}}}, {"a": 1}, {}],
        [{"dependencies": {"a": ["b"], "b": {"required": ["c"]}}}, {"b": 1, "c": 1}, {"a": 1}],
        [{"$ref": "#/properties/other"}, 1, "1"],
        [{"$ref": "#/$defs/Inner", "$defs": {"Inner": number}}, 1, "1"],
        [{"$id": "Node", "type": "array", "items": {"$ref": "Node"}}, [[]], [1]],
        [{"$anchor": "list", "type": "array", "items": {"$ref": "#list"}}, [[]], [1]],
        [{"id": "#list", "type": "array", "items": {"$ref": "#list"}}, [[]], [1]],
        [{"type": "array", "items": {"$recursiveRef": "#"}}, [{"other": 1}], [{"other": "1"}]],
        [{"const": {"nullable": true, "$ref": "#"}}, {"nullable": true, "$ref": "#"}, null],
        [{"properties": {"nullable": number, "id": number}}, {"id": 1}, {"nullable": "1"}],
    ]);
    for case in cases.as_array().unwrap() {
        let given = json!({
            "$schema": "http://json-schema.org/draft-04/schema#",
            "type": "object",
            "properties": {"value": case[0], "other": number},
            "definitions": {"Page[N]": number},
            "components": {"schemas": {"N": number}},
        });
        for schema in [offered(&client, &given).await, given] {
            assert!(fits(&client, &schema, &json!({"value": case[1]})).await, "{schema}");
            assert!(!fits(&client, &schema, &json!({"value": case[2]})).await, "{schema}");
        }
    }
}

#[tokio::test]
async fn a_format_is_a_rule_only_in_the_drafts_that_make_it_one() {
    let (_agent, client) = scripted();
    let mut schema = json!({"type": "string", "format": "date"});
    assert!(fits(&client, &schema, &json!("soon")).await);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    assert!(!fits(&client, &schema, &json!("soon")).await);
}

#[tokio::test]
async fn a_schema_is_taken_out_of_its_envelope() {
    let (agent, client) = scripted();
    let inner = json!({"type": "object", "required": ["a"]});
    for envelope in [
        json!({"name": "wrapped", "strict": true, "schema": inner}),
        json!({"type": "json_schema", "json_schema": {"name": "wrapped", "schema": inner}}),
        json!({"format": {"type": "json_schema", "name": "wrapped", "schema": inner}}),
        json!({"type": "function", "function": {"name": "wrapped", "parameters": inner}}),
        json!({"name": "wrapped", "description": "A tool.", "input_schema": inner}),
    ] {
        assert!(fits(&client, &envelope, &json!({"a": 1})).await);
        assert!(!last_prompt(&agent).contains("wrapped"));
        assert!(!fits(&client, &envelope, &json!({})).await);
    }
}

#[tokio::test]
async fn what_is_no_schema_is_refused_before_the_agent_starts() {
    let (agent, client) = scripted();
    for given in [
        json!({"name": "Oslo", "people": 7}),
        json!({"name": null}),
        json!({"id": "a1", "title": "Dune"}),
        json!({"total": 3, "items": [{"sku": "a"}]}),
        json!({"type": "cat", "name": "Tom"}),
        json!({"name": {"type": "string"}}),
        json!({"name": "wrapped", "schema": {"city": "Oslo"}}),
        json!({"definitions": {"City": {"type": "object"}}}),
        json!([{"name": "Oslo"}]),
        json!("object"),
    ] {
        let error = failure(&client, Request::from("hi").format(Format::Schema(given))).await;
        assert_error(&error, ErrorKind::InvalidInput, &["schema"]);
    }
    assert!(agent.pids().is_empty());
    for anything in [json!({}), json!(true), json!({"description": "Any value."})] {
        assert!(fits(&client, &anything, &json!([1])).await);
    }
}

/// Keywords with values of any kind, right or wrong.
fn jumble() -> impl Strategy<Value = Value> {
    let keywords = "type properties items prefixItems additionalItems additionalProperties required \
        anyOf oneOf allOf not enum const nullable $ref $defs definitions $id minimum exclusiveMinimum \
        minItems dependencies patternProperties description examples a a/b";
    let leaves =
        json!([null, true, false, -1, 2, "", "a", "object", "#", "#/$defs/a", "#/properties/a"]);
    let leaf = prop::sample::select(leaves.as_array().unwrap().clone());
    let keyword = prop::sample::select(keywords.split_whitespace().collect::<Vec<_>>());
    leaf.prop_recursive(5, 60, 5, move |inner| {
        let fields = prop::collection::vec((keyword.clone(), inner.clone()), 0..6);
        prop_oneof![
            3 => fields.prop_map(Value::from_iter),
            1 => prop::collection::vec(inner, 0..3).prop_map(Value::from),
        ]
    })
}

#[tokio::test]
async fn whatever_a_tool_is_given_the_agent_gets_a_valid_schema_of_an_object() {
    let (_agent, client) = scripted();
    let mut runner = TestRunner::new(seeded(1));
    for _ in 0..10 {
        let tools = (0..100).map(|at| {
            let mut jumble = || jumble().new_tree(&mut runner).unwrap().current();
            let parameters = json!({"properties": {"a": jumble()}, "allOf": [jumble()], "$defs": {"a": jumble()}});
            Tool::new(format!("t{at}"), "", parameters)
        });
        let listed = report(&client, Request::from("@@tools").tools(tools)).await;
        assert_eq!(listed.as_array().unwrap().len(), 100);
        for schema in listed.as_array().unwrap().iter().map(|tool| &tool["inputSchema"]) {
            assert_eq!(
                jsonschema::draft202012::meta::validate(schema).map_err(|it| it.to_string()),
                Ok(()),
                "{schema}"
            );
            assert_eq!(schema["type"], "object");
            assert!(schema["properties"].as_object().unwrap().values().all(Value::is_object));
            assert!(
                ["$ref", "anyOf", "oneOf", "allOf", "not", "enum"]
                    .iter()
                    .all(|it| schema.get(it).is_none())
            );
        }
    }
}
