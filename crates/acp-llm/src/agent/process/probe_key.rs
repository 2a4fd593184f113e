//! A digest of all that a probe's answer depends on. Where any of it is in doubt, there is none.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use crate::agent::install::npm;
use crate::config::Settings;
use crate::profile::Probe;
use crate::util::{Digest, Digester};

/// The coarsest clock of a file system.
const LONGEST_TICK: Duration = Duration::from_secs(2);

pub(super) fn of(probe: &Probe, program: &Path, settings: &Settings) -> Option<Digest> {
    let rule = probe.cache.as_ref()?;
    let is_found = |path: &String| Path::new(path).try_exists().unwrap_or(true);
    if rule.unless_set.iter().any(|name| settings.has_variable(name))
        || rule.unless_found.iter().any(is_found)
    {
        return None;
    }
    let mut key = Digester::default();
    key.field(env!("CARGO_PKG_VERSION")).json(probe);
    for name in variable_names(settings) {
        if rule.variables.iter().any(|start| name.starts_with(start)) {
            key.json(&(&name, settings.variable(&name)));
        }
    }
    // A program outside its package may be a shim, which can come to run anything.
    let manifests = npm::manifests(&settings.profile().install.as_ref()?.npm, program)?;
    let files = manifests.iter().map(AsRef::as_ref).chain(rule.files.iter().map(Path::new));
    files.chain([program]).try_for_each(|file| add_file(&mut key, file))?;
    Some(key.finish())
}

fn variable_names(settings: &Settings) -> BTreeSet<String> {
    let inherited = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let given = settings.given_variables().into_iter().flat_map(|set| set.keys().cloned());
    inherited.chain(given).collect()
}

/// It is not read, as it may hold a login.
fn add_file(key: &mut Digester, path: &Path) -> Option<()> {
    if !path.is_absolute() {
        return None;
    }
    let real = match dunce::canonicalize(path) {
        Ok(real) => real,
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => {
            key.field("");
            return Some(());
        }
        Err(_) => return None,
    };
    let file = fs::metadata(&real).ok().filter(fs::Metadata::is_file)?;
    let modified = file.modified().ok()?;
    let stamp = modified.duration_since(UNIX_EPOCH).ok()?;
    // Where times are whole seconds, a second change could still get the same one.
    if stamp.subsec_nanos() == 0 && modified.elapsed().ok()? < LONGEST_TICK {
        return None;
    }
    key.file(&real, &file);
    Some(())
}
