//! How many bytes of a series of requests a provider's prompt cache would miss, by its documented
//! rules. No entry expires, and no prefix is too short to be cached.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use acp_llm::{Message, Part};
use acp_llm_testkit::{Api, ModelRequest};
use serde_json::{Value, json};

/// Anthropic looks for an entry at a marked block, and at this many before it.
const LOOK_BACK: usize = 20;

struct Block {
    json: String,
    is_marked: bool,
}

#[derive(Default)]
struct Cache {
    entries: HashSet<u64>,
    missed: usize,
}

impl Cache {
    /// Without `needs_marks`, every prefix is stored and looked for.
    fn request(&mut self, scope: &Value, blocks: &[Block], needs_marks: bool) {
        let mut hasher = DefaultHasher::new();
        scope.to_string().hash(&mut hasher);
        let prefix = |block: &Block| {
            block.json.hash(&mut hasher);
            hasher.finish()
        };
        let prefixes: Vec<_> = blocks.iter().map(prefix).collect();
        let is_stored = |at: &usize| !needs_marks || blocks[*at].is_marked;
        let is_sought = |at: usize| (at..blocks.len()).take(LOOK_BACK).any(|at| is_stored(&at));
        let hit =
            (0..blocks.len()).rfind(|at| is_sought(*at) && self.entries.contains(&prefixes[*at]));
        let missed = &blocks[hit.map_or(0, |at| at + 1)..];
        self.missed += missed.iter().map(|block| block.json.len()).sum::<usize>();
        self.entries.extend((0..blocks.len()).filter(is_stored).map(|at| prefixes[at]));
    }
}

/// OpenAI matches by prefix, but routes by `prompt_cache_key`. With `by_key`, another key is a miss.
pub(crate) fn missed_by_agent(calls: &[ModelRequest], by_key: bool) -> usize {
    let mut cache = Cache::default();
    for ModelRequest { api, body, .. } in calls {
        let mut blocks = blocks_of("tools", &body["tools"]);
        if *api == Some(Api::Messages) {
            blocks.extend(blocks_of("system", &body["system"]));
            for message in body["messages"].as_array().unwrap() {
                blocks.extend(blocks_of(message["role"].as_str().unwrap(), &message["content"]));
            }
            let scope = json!([body["model"], body["tool_choice"], body["thinking"]]);
            cache.request(&scope, &blocks, true);
        } else {
            blocks.extend(blocks_of("system", &body["instructions"]));
            blocks.extend(blocks_of("input", &body["input"]));
            let key = by_key.then(|| &body["prompt_cache_key"]);
            cache.request(&json!([body["model"], key]), &blocks, false);
        }
    }
    cache.missed
}

/// The same, had the caller sent these histories to an API that caches every prefix.
pub(crate) fn missed_by_direct_calls(histories: &[Vec<Message>]) -> usize {
    let block = |part: &Part| Block { json: json!(part).to_string(), is_marked: false };
    let mut cache = Cache::default();
    for history in histories {
        let blocks: Vec<_> = history.iter().flat_map(|message| &message.parts).map(block).collect();
        cache.request(&Value::Null, &blocks, false);
    }
    cache.missed
}

fn blocks_of(role: &str, content: &Value) -> Vec<Block> {
    let items = match content {
        Value::String(text) => vec![json!({"type": "text", "text": text})],
        _ => content.as_array().cloned().unwrap_or_default(),
    };
    let block = |mut item: Value| {
        let fields = item.as_object_mut().unwrap();
        let is_marked = fields.remove("cache_control").is_some();
        // The id of an item is no text that the model reads.
        fields.remove("id");
        item.sort_all_objects();
        Block { json: format!("{role}{item}"), is_marked }
    };
    items.into_iter().map(block).collect()
}
