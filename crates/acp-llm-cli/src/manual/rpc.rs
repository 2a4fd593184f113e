//! The JSON Schema of the rpc protocol.

use std::fs;

use acp_llm::{KnownAgent, Message, Quota, Removal, Report, Response};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::{check_file, path_of, read};
use crate::rpc::messages::*;

/// What the host writes may leave fields out, where what it reads has them.
struct Types {
    written: SchemaGenerator,
    read: SchemaGenerator,
}

impl Types {
    fn request<P: JsonSchema, R: JsonSchema>(&mut self) -> Value {
        json!({"params": self.written.subschema_for::<P>(), "result": self.read.subschema_for::<R>()})
    }
}

fn schema() -> Value {
    let settings = SchemaSettings::draft07();
    let mut types = Types {
        written: settings.clone().for_deserialize().into_generator(),
        read: settings.for_serialize().into_generator(),
    };
    let methods = json!({
        "initialize": types.request::<Initialize, Initialized>(),
        "client/open": types.request::<Open, Opened>(),
        "client/close": types.request::<OfClient, ()>(),
        "generate": types.request::<Turn, Response>(),
        "stream": types.request::<Turn, Response>(),
        "prepare": types.request::<OfTarget, ()>(),
        "info": types.request::<OfTarget, Info>(),
        "set_option": types.request::<SetOption, ()>(),
        "quota": types.request::<OfClient, Quota>(),
        "doctor": types.request::<OfClient, Report>(),
        "install": types.request::<OfClient, ()>(),
        "session/history": types.request::<OfSession, Vec<Message>>(),
        "session/remove": types.request::<OfSession, Removal>(),
        "sessions/list": types.request::<OfClient, Vec<String>>(),
        "agents": types.request::<Map<String, Value>, Vec<KnownAgent>>(),
        "ack": {"params": types.written.subschema_for::<Ack>()},
        "cancel": {"params": types.written.subschema_for::<Cancel>()},
    });
    let host_methods = json!({
        "permission": {
            "params": types.read.subschema_for::<Permission>(),
            "result": types.written.subschema_for::<PermissionReply>(),
        },
        "events": {"params": types.read.subschema_for::<Events>()},
        "cancel": {"params": types.read.subschema_for::<Cancel>()},
    });
    let error = types.read.subschema_for::<Fault>();
    // A type that goes both ways is described as it is read, which is also right to write.
    let mut definitions = types.written.take_definitions(true);
    definitions.extend(types.read.take_definitions(true));
    definitions.sort_keys();
    // A host's agents stay warm for as long as it runs.
    definitions["Preset"]["properties"].as_object_mut().unwrap().shift_remove("keep-warm");
    let object = |fields: Value| {
        let required: Vec<_> = fields.as_object().unwrap().keys().collect();
        json!({"type": "object", "required": required, "properties": fields, "additionalProperties": false})
    };
    let table = |methods: Value| {
        let methods = methods.as_object().unwrap().clone().into_iter();
        object(methods.map(|(name, method)| (name, object(method))).collect())
    };
    let mut schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Protocol",
        "description": "The methods of acp-llm rpc, and those that it calls on its host. One without a result is a notification.",
    });
    let fields = json!({
        "protocol": {"type": "integer", "const": PROTOCOL},
        "methods": table(methods),
        "host_methods": table(host_methods),
        "error": error,
    });
    schema.as_object_mut().unwrap().append(object(fields).as_object_mut().unwrap());
    schema["definitions"] = definitions.into();
    schema
}

#[test]
fn the_schema_is_current_and_the_page_has_every_method() {
    let (schema, file) = (schema(), "../../packages/rpc.schema.json");
    let committed = fs::read_to_string(path_of(file)).unwrap_or_default().replace("\r\n", "\n");
    check_file(file, &committed, &format!("{schema:#}\n"));
    for method in schema["properties"]["methods"]["required"].as_array().unwrap() {
        let (page, name) = (read("rpc.md"), method.as_str().unwrap());
        assert!(
            page.contains(&format!("`{name}`")) || page.contains(&method.to_string()),
            "{name}"
        );
    }
}
