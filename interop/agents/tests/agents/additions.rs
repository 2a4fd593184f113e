//! What the manual says that an agent adds to a plain request.

const PAGE: &str = include_str!("../../../../docs/reference/agents.md");
const HEADING: &str = "## What each adds to a plain request";

#[derive(Default)]
pub(crate) struct Additions {
    /// Patterns, in which `…` stands for any text.
    texts: Vec<&'static str>,
    pub tools: Vec<&'static str>,
    pub arguments: Vec<&'static str>,
}

impl Additions {
    pub(crate) fn of(agent: &str) -> Self {
        let section = PAGE.split_once(HEADING).unwrap().1.split("\n## ").next().unwrap();
        let mut additions = Self::default();
        for row in section.lines().filter_map(|line| line.strip_prefix("| ")) {
            let [who, what, how] = row.split(" | ").collect::<Vec<_>>()[..] else {
                panic!("{row}")
            };
            let applies = match who.strip_prefix("All") {
                Some(but) => !but.to_lowercase().split(' ').any(|word| word == agent),
                None => who.split(", ").any(|word| word.eq_ignore_ascii_case(agent)),
            };
            let list = match what.split([' ', ',']).next() {
                Some("Tools") => &mut additions.tools,
                Some("Arguments") => &mut additions.arguments,
                _ => &mut additions.texts,
            };
            list.extend(how.split('`').skip(1).step_by(2).filter(|_| applies));
        }
        additions
    }

    /// Checks that `extra` is made of the listed texts, and that each of those is in it.
    #[track_caller]
    pub(crate) fn assert_explain(&self, extra: &[String]) {
        let words = |text: &String| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut extra: Vec<_> = extra.iter().map(words).collect();
        let mut absent = Vec::<&&str>::new();
        for pattern in &self.texts {
            let before = extra.clone();
            for text in &mut extra {
                while let Some(found) = find(pattern, text) {
                    text.replace_range(found, "");
                }
            }
            absent.extend((before == extra).then_some(pattern));
        }
        extra.retain(|text| !text.trim().is_empty());
        assert!(
            extra.is_empty() && absent.is_empty(),
            "not listed: {extra:#?}\nnot sent: {absent:#?}"
        );
    }
}

fn find(pattern: &str, text: &str) -> Option<std::ops::Range<usize>> {
    let start = text.find(pattern.split('…').next()?)?;
    let past = |at: usize, piece: &str| Some(at + text[at..].find(piece)? + piece.len());
    Some(start..pattern.split('…').try_fold(start, past)?)
}
