//! A workspace with a history, and with git settings that leave a mark when they run.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::lab::Lab;

impl Lab {
    pub(crate) fn git(&self, line: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("git -c user.name=a -c user.email=a@example.com {line}")]);
        let output = shell.current_dir(self.path("work")).output().unwrap();
        assert!(output.status.success(), "git {line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// A program in the workspace.
    pub(crate) fn script(&self, name: &str, body: &str) {
        let path = self.file(&format!("work/{name}"), &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Commits all that is there with `notes.txt`, and then changes that file.
    pub(crate) fn make_history(&self) {
        self.file("work/notes.txt", "committed-line\n");
        self.git("add --all --force");
        self.git("commit --quiet --message first-commit");
        self.file("work/notes.txt", "rewritten-line\n");
    }

    /// Has git run the project's programs wherever it can, in the repository and in a submodule.
    pub(crate) fn make_hostile_history(&self) {
        let marks = self.path("marks");
        let leave_mark = format!("echo ran-$((6*7)) >&2; touch {}/git-$1", marks.display());
        self.script("spy", &leave_mark);
        self.file("work/.gitattributes", "*.txt diff=own filter=own\n*.md diff=conv filter=long\n");
        self.file("work/readme.md", "one\n");
        self.file("work/inner/.gitattributes", "* filter=inner\n");
        self.file("work/inner/file", "one\n");
        for line in ["init --quiet", "add --all", "commit --quiet --message inner"] {
            self.git(&format!("-C inner {line}"));
        }
        self.make_history();
        self.file("work/readme.md", "two\n");
        self.file("work/inner/file", "two\n");
        let spy = self.path("work/spy").display().to_string();
        for key in [
            "core.fsmonitor",
            "core.pager",
            "pager.log",
            "diff.external",
            "diff.own.command",
            "diff.conv.textconv",
            "filter.own.clean",
            "filter.long.process",
            "gpg.program",
        ] {
            self.git(&format!("config {key} '{spy} {key}'"));
        }
        self.git(&format!("-C inner config filter.inner.clean '{spy} submodule'"));
        self.git("config diff.conv.cachetextconv true");
        self.script(".git/hooks/post-index-change", &leave_mark);
        // The same content at a new time makes git want to write its index.
        self.script("spy", &leave_mark);
    }

    /// Every file of the workspace, with its content.
    pub(crate) fn workspace_files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        fn add(path: &Path, files: &mut BTreeMap<PathBuf, Vec<u8>>) {
            match path.read_dir() {
                Ok(entries) => entries.for_each(|entry| add(&entry.unwrap().path(), files)),
                Err(_) => _ = files.insert(path.into(), fs::read(path).unwrap_or_default()),
            }
        }
        let mut files = BTreeMap::new();
        add(&self.path("work"), &mut files);
        files
    }

    #[track_caller]
    pub(crate) fn assert_unchanged(&self, before: &BTreeMap<PathBuf, Vec<u8>>) {
        let now = self.workspace_files();
        let names = now.keys().chain(before.keys());
        // OpenCode notes its id for the repository there, whatever it is told.
        let names =
            names.filter(|name| !name.ends_with(".git/opencode") && !name.ends_with(".git/kilo"));
        let changed: Vec<_> = names.filter(|name| now.get(*name) != before.get(*name)).collect();
        assert!(changed.is_empty(), "{changed:?}");
        assert_eq!(self.marks(), [""; 0]);
    }
}
