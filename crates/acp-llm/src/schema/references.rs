//! Finds what each reference of a schema means, and gives that a name.

use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::DEFINITIONS;
use super::dialects::standard_keyword;
use super::keywords::{holds_definitions, schemas_in};
use crate::util::UniqueNames;

pub(super) const REFERRING: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];

/// Equal schemas in two places are two schemas.
type Place = *const Value;

#[derive(Default)]
pub(super) struct References<'a> {
    /// Each schema that is defined at the top or referred to.
    pub definitions: Vec<(String, &'a Value)>,
    names: HashMap<Place, String>,
    /// By the schema that holds the reference.
    targets: HashMap<Place, Place>,
    taken: UniqueNames,
}

impl<'a> References<'a> {
    pub(super) fn of(document: &'a Value) -> Self {
        let mut found = Self::default();
        let tables = ["$defs", "definitions"].iter().filter_map(|it| document[it].as_object());
        tables.flatten().for_each(|(name, schema)| found.define(name, schema));
        let mut index = Index::default();
        index.add(document, document);
        while let Some(Reference { holder, text, resource }) = index.references.pop() {
            let Some((target, resource)) = index.find(text, resource, document) else { continue };
            // It may lie where no keyword leads, as OpenAPI's components do.
            index.add(target, resource);
            found.define(text.rsplit(['/', '#']).next().unwrap_or_default(), target);
            found.targets.insert(holder, target);
        }
        found
    }

    fn define(&mut self, wanted: &str, schema: &'a Value) {
        if !self.names.contains_key(&(schema as Place)) {
            // Readers disagree on how to escape anything else in a reference.
            let name =
                self.taken.claim(if wanted.is_empty() { "Root" } else { wanted }, "_-.", 128);
            self.names.insert(schema, name.clone());
            self.definitions.push((name, schema));
        }
    }

    /// The reference that leads to `schema`, if it is one of the definitions.
    pub(super) fn leading_to(&self, schema: Place) -> Option<String> {
        self.names.get(&schema).map(|name| format!("{DEFINITIONS}{name}"))
    }

    /// What the reference in `holder` becomes, if it can be followed.
    pub(super) fn held_by(&self, holder: &Value) -> Option<String> {
        self.leading_to(*self.targets.get(&(holder as Place))?)
    }
}

struct Reference<'a> {
    holder: &'a Value,
    text: &'a str,
    /// The nearest schema around it that has an address of its own.
    resource: &'a Value,
}

#[derive(Default)]
struct Index<'a> {
    seen: HashSet<Place>,
    references: Vec<Reference<'a>>,
    by_address: HashMap<&'a str, &'a Value>,
    by_file_name: HashMap<&'a str, (&'a str, &'a Value)>,
    anchors: HashMap<(Place, &'a str), &'a Value>,
    /// Every definition at any depth, with its resource.
    defined: HashMap<&'a str, (&'a Value, &'a Value)>,
}

impl<'a> Index<'a> {
    fn add(&mut self, schema: &'a Value, mut resource: &'a Value) {
        let Some(fields) = schema.as_object().filter(|_| self.seen.insert(schema)) else { return };
        let id = schema["$id"].as_str().or(schema["id"].as_str()).unwrap_or_default();
        let (address, fragment) = id.split_once('#').unwrap_or((id, ""));
        if !address.is_empty() {
            resource = schema;
            self.by_address.entry(address).or_insert(schema);
            self.by_file_name.entry(file_name(address)).or_insert((address, schema));
        }
        let anchors = ["$anchor", "$dynamicAnchor"].iter().filter_map(|it| schema[it].as_str());
        for anchor in anchors.chain([fragment]).filter(|anchor| !anchor.is_empty()) {
            self.anchors.insert((resource, anchor), schema);
        }
        if let Some(text) = REFERRING.iter().find_map(|keyword| schema[keyword].as_str()) {
            self.references.push(Reference { holder: schema, text, resource });
        }
        for (keyword, value) in fields {
            for (name, it) in
                value.as_object().filter(|_| holds_definitions(keyword)).into_iter().flatten()
            {
                self.defined.entry(name).or_insert((it, resource));
            }
            let inner = schemas_in(standard_keyword(keyword), value);
            inner.into_iter().for_each(|inner| self.add(inner, resource));
        }
    }

    /// The schema that `text` means, and its resource.
    fn find(
        &self,
        text: &str,
        resource: &'a Value,
        document: &'a Value,
    ) -> Option<(&'a Value, &'a Value)> {
        let (address, fragment) = text.split_once('#').unwrap_or((text, ""));
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let within = |resource: &'a Value| {
            let anchored = || self.anchors.get(&(resource as Place, &*fragment)).copied();
            let found = resource.pointer(&fragment).or_else(anchored);
            found.filter(|it| it.is_object() || it.is_boolean()).map(|found| (found, resource))
        };
        if address.is_empty() {
            // Frameworks nest a generated schema in another, and leave its references as they were.
            let moved = || self.defined.get(file_name(&fragment)).copied();
            return within(resource).or_else(|| within(document)).or_else(moved);
        }
        let relative = || {
            let (known, schema) = self.by_file_name.get(file_name(address))?;
            (!known.contains(':') || !address.contains(':')).then_some(schema)
        };
        within(self.by_address.get(address).or_else(relative)?)
    }
}

fn file_name(address: &str) -> &str {
    address.rsplit('/').next().unwrap_or(address)
}
