//! Input as people save it.

use crate::user::{User, utf16};

#[test]
fn a_sheet_gives_the_same_rows_however_it_was_saved() {
    let clean = "id,prompt\na,\"café, \"\"noir\"\"\nx;y\"\nb,plain\n";
    let with = |separator: &str| {
        clean
            .replace("id,", &format!("id{separator}"))
            .replace("\na,", &format!("\na{separator}"))
            .replace("\nb,", &format!("\nb{separator}"))
    };
    let windows_1252: Vec<u8> = clean.chars().map(|it| it as u8).collect();
    let variants: Vec<(Vec<u8>, &[&str])> = vec![
        (clean.into(), &[]),
        (format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(), &[]),
        (utf16(&with("\t").replace('\n', "\r\n")), &[]),
        (utf16(clean)[2..].into(), &["--encoding", "utf-16le"]),
        (windows_1252, &["--encoding", "windows-1252"]),
        (with(";").trim_end().into(), &[]),
        (format!("sep=:\r\n{}", with(":")).into(), &[]),
        (clean.replace("id,prompt", " ID , Prompt\u{a0}").into(), &[]),
        (format!("\n,\n{}, \n\n,,,\n", clean.replace("\nb,plain", "\n\n,\nb,plain,,")).into(), &[]),
        (format!("Survey, March;\n;\n{}", with(";")).into(), &[]),
        (format!("Exported,2027-01-04\n{clean}").into(), &[]),
        (format!("Prompt\n{clean}").into(), &[]),
        (clean.replace("\na,", "\ra,").replace("\nb,", "\rb,").into(), &[]),
    ];
    for (bytes, flags) in variants {
        let (user, shown) = (User::new(), String::from_utf8_lossy(&bytes).into_owned());
        user.write("in", bytes);
        let outcome = user.batch(&[flags, &["--jobs", "1"]].concat());
        assert_eq!(outcome.status, Some(0), "{shown:?}: {outcome:?}");
        assert_eq!(user.prompts(), ["café, \"noir\"\nx;y", "plain"], "{shown:?}");
        assert!(user.lines().keys().eq(["a", "b"]), "{shown:?}");
    }
}

#[test]
fn one_column_has_no_separator() {
    let user = User::new();
    user.write("in", "Questions\nprompt\n\"a;b\"\nwell, prompt\n");
    user.batch(&["--jobs", "1"]).answer();
    assert_eq!(user.prompts(), ["a;b", "well, prompt"]);
}

#[test]
fn json_lines_may_have_marks_and_blank_lines() {
    let text = "\r\n{\"id\":1,\"prompt\":\"é\"}\r\n \r\n\u{feff}{\"id\":2,\"prompt\":\"b\"}";
    for bytes in [format!("\u{feff}{text}").into(), utf16(text)] {
        let user = User::new();
        user.write("in", bytes);
        user.batch(&["--jobs", "1"]).answer();
        assert_eq!(user.prompts(), ["é", "b"]);
    }
}

#[test]
fn a_file_that_cannot_be_read_is_refused_with_the_cause_before_anything_is_asked() {
    let user = User::new();
    let cases: [(&[u8], &str); 11] = [
        (b"PK\x03\x04\x14\0\x06\0", "a workbook (.xlsx"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "(.xls)"),
        (b"id,prompt\n1,a\n2,caf\xe9\n", "line 3 of in is not UTF-8 text"),
        (b"i\0d\0,\0p\0", "--encoding utf-16le"),
        (b"Title\nid;question\n1;a\n", r#"no column "prompt": line 2 has "id", "question""#),
        (b"id,question,kind\n1,a,prompt\n2,b,c\n", r#"no column "prompt""#),
        (b"id,Prompt,PROMPT\n1,a,b\n", "more than one field"),
        (
            b"id,prompt\r\n1,a\r\n2,\"b\r\n3,\"c\"\r\n",
            "line 3 of in has a quote that is not closed",
        ),
        (b"[\n{\"prompt\": \"a\"},\n{\"prompt\": \"b\"}\n]", "jq -c '.[]'"),
        (b"[{\"prompt\": \"a\"}]", "jq -c '.[]'"),
        (b"{\n\"prompt\": \"a\"\n}", "jq -c ."),
    ];
    for (bytes, cause) in cases {
        user.write("in", bytes);
        user.batch(&[]).fails(2, cause);
    }
    assert!(user.agent.pids().is_empty() && !user.path("out").exists());
}

#[test]
fn a_row_whose_cells_are_unclear_fails_alone() {
    let user = User::new();
    user.write("in", "id,prompt\n1,a, b\n2,\"Hi\" she said\n3\n4,5\" nails\n");
    user.batch(&[]).fails(1, "3 of 4 rows failed").fails(1, "3 cells").fails(1, "stray quote");
    assert_eq!(user.prompts(), ["5\" nails"]);
}

#[test]
fn cells_that_are_left_out_at_the_end_of_a_row_are_empty() {
    let user = User::new();
    user.write("in", "id,a,b\n1,x\n");
    user.batch(&["--template", "[{{a}}|{{b}}]"]).answer();
    assert_eq!(user.prompts(), ["[x|]"]);
}

#[test]
fn no_output_is_begun_under_the_name_of_a_spreadsheet() {
    let user = User::new();
    user.write_prompts(["a"]);
    for name in ["out.csv", "out.TSV", "out.xlsx"] {
        user.run(&["batch", "--input", "in", "--output", name]).fails(2, "ends in .jsonl");
        assert!(!user.path(name).exists());
    }
    user.batch(&[]).answer();
    user.write("begun.csv", user.output());
    user.run(&["batch", "--input", "in", "--output", "begun.csv"]).answer();
    assert_eq!(user.prompts().len(), 1);
}
