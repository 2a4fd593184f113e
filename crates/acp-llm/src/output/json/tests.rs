use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{ExtractError, Extractor, PartialValue, Root, Validator};
use crate::types::Result;

fn any_kind() -> Root {
    Root::of(None)
}

fn only(kind: &str) -> Root {
    Root::of(Some(&json!({ "type": kind })))
}

fn chunks(text: &str, size: usize) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(size).map(String::from_iter).collect()
}

/// Extracts from `answer`, and checks that the chunking makes no difference.
fn extract(root: Root, answer: &str) -> Result<String, ExtractError> {
    let [whole, small, single] = [usize::MAX, 3, 1].map(|size| {
        let mut extractor = Extractor::new(root);
        let text: String = chunks(answer, size).iter().map(|c| extractor.push(c)).collect();
        (text, extractor.finish())
    });
    assert_eq!(whole, small);
    assert_eq!(whole, single);
    Ok(whole.0 + &whole.1?)
}

fn assert_extracts(cases: &[(&str, &str)]) {
    for (answer, json) in cases {
        assert_eq!(extract(any_kind(), answer).as_deref(), Ok(*json), "{answer}");
    }
}

fn assert_fails(cause: &str, answers: &[&str]) {
    for answer in answers {
        let error = extract(any_kind(), answer).expect_err(answer).to_string();
        assert!(error.contains(cause), "{answer}: {error}");
    }
}

#[test]
fn removes_fences_and_prose() {
    assert_extracts(&[
        ("```json\n{\"a\": \"```\"}\n```", r#"{"a": "```"}"#),
        ("\u{feff}```JSON{\"a\":1}```", r#"{"a":1}"#),
        ("~~~\r\n[1]\r\n~~~\r\nDone.", "[1]"),
        ("```js\n{a:1}\n```", r#"{"a":1}"#),
        ("```sh\nls [a]\n```\nSo:\n```json\n[2]\n```", "[2]"),
        ("Here is [1] the {object}: {\"a\":1}", r#"{"a":1}"#),
        ("Here is [1] the {list}: [2]", "[2]"),
        ("As [1][2] say, it's {\"a\":1} (see [3]).", r#"{"a":1}"#),
        ("In the form {\"a\":0}:\n{\"a\":5}\nEnjoy!", r#"{"a":5}"#),
        ("Sorry :-[ it's late\n{\"a\":1}", r#"{"a":1}"#),
        ("3 items, none new:\n- [ ] one\n[\"x\"]", r#"["x"]"#),
        ("{\"a\":1}\n\n[1] Smith, on {braces}", r#"{"a":1}"#),
        ("{\"a\":1}\nNone of it is new.", r#"{"a":1}"#),
    ]);
}

#[test]
fn finds_scalars_that_stand_apart() {
    assert_extracts(&[
        ("-1.5e3", "-1.5e3"),
        ("True\n", "true"),
        ("```json\n42\n```", "42"),
        ("The count: 42", "42"),
        ("Title: \"a [1] b\"", "\"a [1] b\""),
    ]);
    assert_fails("no JSON value", &["", "None of them.", "It is 12:30", "3 or 4", "NaN", "tru"]);
}

#[test]
fn repairs_slips_of_syntax() {
    assert_extracts(&[
        ("[1, 2, ]", "[1, 2 ]"),
        ("{a:1,/* } */b_2:[True,False,None],// ]\n}", "{\"a\":1,\"b_2\":[true,false,null]\n}"),
        (r#"{'a':'it\'s "x" // y'}"#, r#"{"a":"it's \"x\" // y"}"#),
        ("[\"a\nb\t\u{1}\"]", r#"["a\nb\t\u0001"]"#),
    ]);
}

#[test]
fn never_invents_or_drops_data() {
    assert_fails("malformed", &["[NaN]", "{\"a\":}", "[1,,2]", "[1 2]", "[01]", "[1,...]", "[1}"]);
    assert_fails("malformed", &[r#"["\d"]"#, r#"{"a":1}, "b":2}"#, r#""say "hi" now""#]);
    assert_fails("NaN", &["See [1]: {\"a\":NaN,\"b\":{\"c\":1}}", "So:\n[\nNaN,\n[1]\n]"]);
    assert_fails("more than one", &["{} {}", "[1]\n[2]", "{\"a\":1},{\"a\"", "{} 5", "1\n2"]);
    assert_fails("more than one", &["So: {a:1}, {a:2}", "A: {a:1}\nB: {a:2}", "So {a:1}\n{a:2}"]);
    assert_fails("more than one", &["```json\n{}\n```\n```json\n{a:1}\n```"]);
    assert_fails("more than one", &[r#"{"c":"draft"} no wait: {"c":"final"}"#]);
    assert_fails(
        "no JSON value",
        &["Sorry (see [1]).", "It returns string[] here", "No fn a() {} today"],
    );
    assert_fails("cut off", &["{\"a\":[1]", "\"abc", "See [1]: [{\"a\":1},", "```json\n[1"]);
}

#[test]
fn takes_only_a_kind_that_the_schema_allows() {
    assert_eq!(extract(only("object"), "[1] says: {}").as_deref(), Ok("{}"));
    assert_eq!(extract(only("object"), "[{\"a\":1}]"), Err(ExtractError::WrongKind("array")));
    let list = json!({ "allOf": [{ "$ref": "#/$defs/a" }], "$defs": { "a": { "type": "array" } } });
    assert_eq!(Root::of(Some(&list)), only("array"));
    let words = json!({ "anyOf": [{ "const": "a" }, { "enum": ["b"] }] });
    assert_eq!(Root::of(Some(&words)), only("string"));
    let looping = json!({ "anyOf": [{ "$ref": "#" }, { "$ref": "#" }] });
    assert_eq!(Root::of(Some(&looping)), any_kind());
}

#[test]
fn streams_at_once_unless_prose_comes_first() {
    for start in ["", "\n", "```json\n", "Here is [1]:\n```\n"] {
        assert_eq!(Extractor::new(any_kind()).push(&format!("{start}{{\"a")), "{\"a");
    }
    assert_eq!(Extractor::new(any_kind()).push("Here is [1] the"), "");
}

#[test]
fn nests_as_deep_as_serde_json_does() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(serde_json::from_str::<Value>(&extract(any_kind(), &nested(127)).unwrap()).is_ok());
    assert!(serde_json::from_str::<Value>(&nested(128)).is_err());
    assert_eq!(extract(any_kind(), &nested(128)), Err(ExtractError::TooDeep));
    assert_eq!(extract(any_kind(), &format!("So: {}", nested(999))), Err(ExtractError::TooDeep));
}

#[test]
fn strings_grow_and_numbers_appear_whole() {
    let mut partial = PartialValue::default();
    assert_eq!(partial.value(), None);
    for (chunk, grew, value) in [
        (r#"{"a"#, true, json!({})),
        (r#"":"x\ud83d"#, true, json!({ "a": "x" })),
        (r#"\ude00","b":[1"#, true, json!({ "a": "x😀", "b": [] })),
        ("2", false, json!({ "a": "x😀", "b": [] })),
        (",tru", true, json!({ "a": "x😀", "b": [12] })),
        (r#"e],"a":"y"#, true, json!({ "a": "y", "b": [12, true] })),
        ("\"}", false, json!({ "a": "y", "b": [12, true] })),
    ] {
        assert_eq!((partial.push(chunk), partial.value()), (grew, Some(&value)), "{chunk}");
    }
}

#[test]
fn lists_ten_short_errors_with_their_paths() {
    let validator = Validator::new(&json!({ "items": { "type": "integer" } }), false).unwrap();
    assert_eq!(validator.check("[1]"), Ok(()));
    let errors = validator.check(&json!(vec!["é".repeat(5000); 20]).to_string()).unwrap_err();
    assert_eq!(errors.lines().count(), 10);
    assert!(errors.starts_with("at /0: ") && errors.ends_with("\"integer\""), "{errors}");
    assert!(errors.len() < 4000);
}

#[test]
fn refuses_an_invalid_schema_and_a_reference_to_a_file() {
    assert!(Validator::new(&json!({ "type": 5 }), false).unwrap_err().contains("/type"));
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("schema.json");
    std::fs::write(&file, "{}").unwrap();
    let address = format!("file:///{}", file.to_str().unwrap().trim_start_matches('/'));
    let error = Validator::new(&json!({ "$ref": address.replace('\\', "/") }), false).unwrap_err();
    assert!(error.contains("under $defs"), "{error}");
}

fn pieces(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..most).prop_map(|all| all.concat())
}

const NOISE: &[&str] = &[
    "{", "}", "[", "]", "\"", "'", ",", ":", "\n", " ", "\\", "//", "/*", "*/", "```", "json", "1",
    "-", "a", "None", "😀", "\u{1}", "{a:1}", "\\u00e9",
];

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(|literal| json!(literal)),
        any::<i64>().prop_map(Value::from),
        any::<i16>().prop_map(|number| json!(f64::from(number) / 8.0)),
        pieces(NOISE, 6).prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((pieces(NOISE, 3), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn valid_json_passes_byte_for_byte(value in value()) {
        for json in [format!("{value}"), format!("{value:#}")] {
            for (before, after) in [("", ""), ("```json\n", "\n```"), ("A [1] {b}:\n", "\nOK [2]")] {
                let answer = format!("{before}{json}{after}");
                prop_assert_eq!(extract(any_kind(), &answer), Ok(json.clone()));
            }
        }
    }

    #[test]
    fn a_cut_off_value_is_never_completed(value in value(), at: prop::sample::Index) {
        let json = json!([value]).to_string();
        let part = &json[..json.floor_char_boundary(1 + at.index(json.len() - 1))];
        for before in ["", "See [1]: "] {
            prop_assert!(extract(any_kind(), &[before, part].concat()).is_err(), "{}", part);
        }
    }

    #[test]
    fn noise_gives_strict_json_or_an_error(answer in pieces(NOISE, 14)) {
        for root in [any_kind(), only("object"), only("array")] {
            if let Ok(json) = extract(root, &answer) {
                prop_assert!(serde_json::from_str::<Value>(&json).is_ok(), "{}", json);
            }
        }
    }

    #[test]
    fn a_partial_value_ends_as_the_whole_one(value in value(), size in 1..9usize) {
        let mut partial = PartialValue::default();
        for chunk in chunks(&format!("{value:#}\n"), size) {
            let before = partial.value().cloned();
            prop_assert_eq!(partial.push(&chunk), partial.value() != before.as_ref());
        }
        prop_assert_eq!(partial.value(), Some(&value));
    }
}
