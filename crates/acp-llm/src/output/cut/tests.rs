use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Cut, Cutter};

fn run(stop: &[String], cap: Option<u64>, chunks: &[String]) -> (String, Option<Cut>) {
    let mut cutter = Cutter::new(stop.to_vec(), cap);
    let (texts, cuts): (String, Vec<_>) = chunks.iter().map(|c| cutter.push(c.clone())).unzip();
    let mut cuts = cuts.into_iter().flatten();
    let cut = cuts.next();
    assert_eq!(cuts.next(), None);
    (texts + &cutter.flush(), cut)
}

/// What a model that writes one character at a time would do.
fn one_by_one(stop: &[String], cap: Option<u64>, text: &str) -> (String, Option<Cut>) {
    let mut written = String::new();
    for (at, next) in text.char_indices() {
        let words = written.split_whitespace().count() as u64;
        if (next == ' ' || words == 0) && cap == Some(words) {
            let has_more = !text[at..].trim().is_empty();
            return (written, has_more.then_some(Cut::Length));
        }
        written.push(next);
        let ended = stop.iter().filter(|stop| !stop.is_empty() && written.ends_with(*stop));
        if let Some(stop) = ended.max_by_key(|stop| stop.len()) {
            written.truncate(written.len() - stop.len());
            return (written, Some(Cut::Stop(stop.clone())));
        }
    }
    (written, None)
}

#[test]
fn holds_back_only_what_could_begin_a_stop_sequence() {
    let mut cutter = Cutter::new(vec!["END".into(), String::new()], None);
    assert_eq!(cutter.push("an EN".into()), ("an ".into(), None));
    assert_eq!(cutter.push("TRY E".into()), ("ENTRY ".into(), None));
    assert_eq!(cutter.push("ND more".into()), (String::new(), Some(Cut::Stop("END".into()))));
    assert_eq!(cutter.flush(), "");
}

#[test]
fn the_cap_cuts_between_words_and_only_when_more_follow() {
    let cap = |tokens, text: &str| run(&[], Some(tokens), &[text.into()]);
    assert_eq!(cap(1, "Positive\n"), ("Positive".into(), None));
    assert_eq!(cap(1, "Positive, because"), ("Positive,".into(), Some(Cut::Length)));
    assert_eq!(cap(u64::MAX, "a bé"), ("a bé".into(), None));
}

#[test]
fn the_cap_also_ends_text_that_has_no_spaces() {
    let cut = |text: String| run(&[], Some(10), &[text]);
    assert_eq!(cut("漢字".repeat(99)), ("漢字".repeat(10), Some(Cut::Length)));
    assert_eq!(cut("1,".repeat(999)), ("1,".repeat(68), Some(Cut::Length)));
}

#[test]
fn an_untouched_chunk_is_not_copied() {
    let chunk = String::from("hello");
    let address = chunk.as_ptr();
    let (text, _) = Cutter::new(vec!["END".into()], Some(9)).push(chunk);
    assert_eq!(text.as_ptr(), address);
}

fn text(most: usize) -> impl Strategy<Value = String> {
    let letter = prop::sample::select(vec!['a', 'a', 'b', 'é', 'è', '😀', ' ', ' ']);
    prop::collection::vec(letter, 0..=most).prop_map(String::from_iter)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_chunking_cuts_where_a_model_would(
        stop in prop::collection::vec(text(5), 0..4),
        cap in prop::option::of(0..6u64),
        chunks in prop::collection::vec(text(6), 0..10),
    ) {
        prop_assert_eq!(run(&stop, cap, &chunks), one_by_one(&stop, cap, &chunks.concat()));
    }
}
