//! Recognises a known agent behind a command of the user's. A name is no evidence: the program must
//! be the one that the agent's npm package declares, or contain its profile's signature.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::agent::install;
use crate::config::{Config, Settings};
use crate::profile::{Profile, Rules, builtin};
use crate::types::Result;

/// The profile of a command that runs a known agent: that agent's, with `own` over it.
/// `settings` already have the rules of `own`.
pub(super) fn known_profile(
    own: Profile,
    settings: &Settings,
    config: impl FnOnce() -> Result<Config>,
) -> Result<Option<Profile>> {
    let command = &settings.profile().command;
    let Some(run) = Run::of(command, settings).filter(|_| !own.speaks_for_itself()) else {
        return Ok(None);
    };
    let words = run.words();
    let mut candidates = builtin::mentioning(&words);
    let is_it = |profile: &Profile| profile.rules().is_ok_and(|rules| run.is_of(&rules));
    let known = match candidates.find(|(_, profile)| is_it(profile)) {
        Some((Some(name), _)) => config()?.profile(name)?,
        Some((None, unlisted)) => unlisted,
        None => return Ok(None),
    };
    let rules = known.rules()?;
    Ok(Some(known.adopted(&rules, own, &run.launcher, &command[run.launcher.len()..])))
}

/// What a command runs.
struct Run {
    /// The first words of the command, which stand for the program, with absolute paths.
    launcher: Vec<String>,
    target: Target,
}

enum Target {
    /// An npm package, by its name.
    Package(String),
    /// A program as it was named, and as it is behind any links.
    File { named: PathBuf, real: PathBuf },
}

impl Run {
    fn of(command: &[String], settings: &Settings) -> Option<Self> {
        const NPX_SWITCHES: [&str; 7] =
            ["-y", "--yes", "-q", "--quiet", "--no-install", "--offline", "--prefer-offline"];
        let (first, rest) = command.split_first()?;
        let path = settings.variable("PATH").map(OsString::from).unwrap_or_default();
        let program = install::resolve(first, &path)?;
        let mut launcher = vec![program.to_str()?.to_owned()];
        let file = |named: PathBuf| {
            let real = dunce::canonicalize(&named).ok().filter(|it| it.is_file())?;
            Some(Target::File { named, real })
        };
        let target = match stem(&program).trim_end_matches(|it: char| it.is_ascii_digit()) {
            "npx" => {
                let at = rest.iter().position(|word| !NPX_SWITCHES.contains(&word.as_str()))?;
                launcher.extend_from_slice(&rest[..=at]);
                Target::Package(registry_package(&rest[at])?.into())
            }
            "node" | "nodejs" | "python" => {
                let script = settings.workspace().unwrap_or("".as_ref()).join(rest.first()?);
                launcher.push(script.to_str().filter(|_| script.is_absolute())?.into());
                file(script)?
            }
            _ => file(program)?,
        };
        Some(Self { launcher, target })
    }

    /// Words of which the agent's profile would have at least one.
    fn words(&self) -> Vec<String> {
        match &self.target {
            Target::Package(name) => vec![format!("\"{name}@")],
            Target::File { named, real } => {
                let names = [named, real].map(|path| format!("[\"{}\"", stem(path)));
                let package = manifest_above(real)
                    .and_then(|(_, manifest)| Some(format!("\"{}@", manifest["name"].as_str()?)));
                names.into_iter().chain(package).collect()
            }
        }
    }

    fn is_of(&self, rules: &Rules) -> bool {
        let Some(program) = rules.command.first() else { return false };
        let package = rules.install.as_ref().and_then(|it| registry_package(it.npm.first()?));
        let (named, real) = match &self.target {
            Target::Package(name) => return package == Some(name),
            Target::File { named, real } => (named, real),
        };
        let has_name = [named, real].iter().any(|path| stem(path) == program);
        let is_packaged = package.is_some_and(|package| {
            // What pnpm and Windows have in place of a link is a script beside the package.
            let beside = ["..", "node_modules"].map(|it| named.with_file_name(it).join(package));
            let is_beside =
                |folder: &PathBuf| manifest(folder).is_some_and(|it| it["name"] == package);
            is_declared(real, package, program) || (has_name && beside.iter().any(is_beside))
        });
        is_packaged || (has_name && rules.signature.as_ref().is_some_and(|it| contains(real, it)))
    }
}

fn stem(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

/// The name in `NAME` or `NAME@VERSION`. After the `@` there could also be another package, a
/// repository or a file.
fn registry_package(spec: &str) -> Option<&str> {
    let Some((name, version)) = spec.rsplit_once('@').filter(|(name, _)| !name.is_empty()) else {
        return Some(spec);
    };
    let is_file =
        version.starts_with('.') || [".tgz", ".tar"].iter().any(|it| version.contains(it));
    let is_plain = version.chars().all(|it| it.is_ascii_alphanumeric() || ".-^~".contains(it));
    (is_plain && !is_file).then_some(name)
}

fn manifest(folder: &Path) -> Option<Value> {
    serde_json::from_slice(&std::fs::read(folder.join("package.json")).ok()?).ok()
}

/// The nearest that has a name: one without only says how the files of its folder are loaded.
fn manifest_above(file: &Path) -> Option<(&Path, Value)> {
    let named = |folder| Some((folder, manifest(folder).filter(|it| it["name"].is_string())?));
    file.ancestors().skip(1).find_map(named)
}

/// Whether `file` is what `package` declares as its `program`.
fn is_declared(file: &Path, package: &str, program: &str) -> bool {
    manifest_above(file).is_some_and(|(folder, manifest)| {
        let declared = manifest["bin"].as_str().or(manifest["bin"][program].as_str());
        let declared = declared.and_then(|path| dunce::canonicalize(folder.join(path)).ok());
        manifest["name"] == package && declared.as_deref() == Some(file)
    })
}

/// A program can have hundreds of megabytes, so it is read piece by piece.
fn contains(path: &Path, text: &str) -> bool {
    let Ok(mut file) = File::open(path) else { return false };
    let (finder, mut window) = (memchr::memmem::Finder::new(text), Vec::new());
    while file.by_ref().take(64 << 10).read_to_end(&mut window).is_ok_and(|count| count > 0) {
        if finder.find(&window).is_some() {
            return true;
        }
        window.drain(..window.len().saturating_sub(text.len()));
    }
    false
}
