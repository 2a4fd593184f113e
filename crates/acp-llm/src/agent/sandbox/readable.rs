//! What a confined plain model may read: the system, and its own program with its runtime.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::agent::install::{self, Located};
use crate::config::{Settings, places};

/// Not the whole of `/usr`, `/opt` or `/var`, where people keep projects and data too.
const SYSTEM: &str = "/bin /sbin /lib /lib32 /lib64 /etc /etc/resolv.conf /proc /sys \
    /usr/bin /usr/sbin /usr/lib /usr/lib32 /usr/lib64 /usr/libexec /usr/share /usr/local/bin \
    /usr/local/sbin /usr/local/lib /usr/local/lib64 /usr/local/libexec /usr/local/share \
    /usr/local/etc /var/lib/ca-certificates /nix/store /gnu/store /snap \
    /home/linuxbrew/.linuxbrew";
/// Variables that name the certificates which a company's proxy needs.
const CERTIFICATES: [&str; 5] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
];

pub(super) fn for_plain_model(
    settings: &Settings,
    located: &Located,
    servers: &[Vec<String>],
) -> BTreeSet<PathBuf> {
    let real = |path: PathBuf| dunce::canonicalize(path).ok();
    let ours =
        [places::config_file().ok(), places::state_dir().ok(), settings.call.state_dir.clone()];
    let theirs = [super::home(settings), std::env::home_dir(), std::env::current_dir().ok()];
    let private = ours.into_iter().chain(theirs).flatten().filter_map(real).collect();
    let mut search = Search { path: &located.search_path, private, found: BTreeSet::new() };

    let profile = settings.profile();
    let certificates = CERTIFICATES.iter().filter_map(|name| settings.variable(name));
    let listed = profile.sandbox.readable.filled(&|name| settings.variable(name));
    let system = SYSTEM.split(' ').map(PathBuf::from);
    for path in system.chain(certificates.map(Into::into)).chain(listed).filter_map(real) {
        search.add_around_private(path);
    }
    search.add_program(&located.program);
    search.add_command(&profile.command);
    servers.iter().for_each(|command| search.add_command(command));
    search.found
}

struct Search<'a> {
    path: &'a OsString,
    /// The home directory, the current one, and our own settings and sessions.
    private: Vec<PathBuf>,
    found: BTreeSet<PathBuf>,
}

impl Search<'_> {
    /// Landlock cannot take a part out of a folder, so the rest is granted piece by piece. Some
    /// accounts have a folder such as `/usr/sbin` as their home, and that stays readable.
    fn add_around_private(&mut self, path: PathBuf) {
        if !self.private.iter().any(|it| it.starts_with(&path) && *it != path) {
            self.found.insert(path);
            return;
        }
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            // A rule for a link would grant its target.
            let is_link = entry.file_type().is_ok_and(|it| it.is_symlink());
            if !is_link && !self.private.contains(&entry.path()) {
                self.add_around_private(entry.path());
            }
        }
    }

    /// A folder that seems to belong to a program, unless the user's own files are in it.
    fn add_folder(&mut self, folder: &Path) {
        let Ok(folder) = dunce::canonicalize(folder) else { return };
        if !self.private.iter().any(|it| it.starts_with(&folder)) {
            self.found.insert(folder);
        }
    }

    /// Each word that names a program, as in `env X=1 node agent.js`, and the script after one.
    fn add_command(&mut self, words: &[String]) {
        let mut follows_program = false;
        for word in words.iter().filter(|word| !word.starts_with('-')) {
            let program = install::resolve(word, self.path);
            let script = Some(Path::new(word)).filter(|it| follows_program && it.is_absolute());
            follows_program = program.is_some();
            program.as_deref().or(script).into_iter().for_each(|file| self.add_program(file));
        }
    }

    fn add_program(&mut self, named: &Path) {
        let Some(real) = dunce::canonicalize(named).ok().filter(|it| it.is_file()) else { return };
        // A virtual environment's Python is a link that leads out of it.
        self.add_installation(named);
        if !self.found.insert(real.clone()) {
            return;
        }
        self.add_installation(&real);
        self.add_command(&interpreter(&real));
        let is_in_modules = real.ancestors().filter(|it| it.ends_with("node_modules")).last();
        match is_in_modules {
            Some(modules) => {
                self.add_folder(modules);
                self.add_command(&["node".into()]);
            }
            None => self.add_checkout(&real),
        }
    }

    /// What lies around a program in a `bin` or `shims` folder.
    fn add_installation(&mut self, program: &Path) {
        let mut above = program.ancestors().skip(1);
        let Some((folder, root)) = above.next().zip(above.next()) else { return };
        if folder.ends_with("shims") || root.join("pyvenv.cfg").is_file() {
            // A version manager, or a virtual environment.
            self.add_folder(root);
        } else if folder.ends_with("bin") && !self.private.iter().any(|it| it == root) {
            // Not `share`: under ~/.local, that is the user's data.
            for part in ["bin", "lib", "lib64", "libexec", "ssl"] {
                self.add_folder(&root.join(part));
            }
        }
    }

    /// The npm package that declares `program`, where that is not installed but built in place.
    fn add_checkout(&mut self, program: &Path) {
        let manifests =
            program.ancestors().skip(1).map(|folder| (folder, folder.join("package.json")));
        let Some((folder, manifest)) = { manifests }.find(|(_, it)| it.is_file()) else { return };
        let json: Option<Value> =
            fs::read(&manifest).ok().and_then(|it| serde_json::from_slice(&it).ok());
        let declared = json.iter().flat_map(|json| match &json["bin"] {
            Value::Object(programs) => programs.values().collect(),
            one => vec![one],
        });
        if declared.filter_map(Value::as_str).any(|path| folder.join(path) == program) {
            self.add_folder(folder);
        }
        if program
            .extension()
            .is_some_and(|it| ["js", "mjs", "cjs", "ts"].iter().any(|js| it == *js))
        {
            self.add_folder(&folder.join("node_modules"));
            self.found.insert(manifest);
        }
    }
}

/// The words after a script's `#!`.
fn interpreter(script: &Path) -> Vec<String> {
    let mut start = Vec::new();
    let _ = File::open(script).and_then(|file| file.take(256).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    let line = start.strip_prefix("#!").and_then(|rest| rest.lines().next());
    line.unwrap_or_default().split_whitespace().map(Into::into).collect()
}
