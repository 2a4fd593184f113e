//! Reads a project's rule files for an agent that would load them only together with its settings.

use std::path::{Path, PathBuf};

use crate::config::{Forbidden, Guarded, Settings, files_at, project_folders};
use crate::types::{Error, Result};
use crate::util::text_file;

const MAX_BYTES: u64 = 1 << 20;

/// Each file's name in the project and its text, and a notice for each that was left out.
#[derive(Default)]
pub(crate) struct RuleFiles {
    pub texts: Vec<(String, String)>,
    pub notices: Vec<String>,
    seen: Vec<PathBuf>,
    bytes: u64,
}

impl RuleFiles {
    pub(crate) fn read(settings: &Settings) -> Result<Self> {
        let (policy, mut found) = (&settings.profile().policy, Self::default());
        let workspace = settings.workspace().filter(|_| !settings.session.trusted);
        let Some(workspace) = workspace.filter(|_| !policy.rule_files.is_empty()) else {
            return Ok(found);
        };
        let (folders, guarded) =
            (project_folders(workspace), Forbidden::read(settings)?.guarded(settings));
        let project = Project { top: folders[0], guarded, has_imports: policy.rule_imports };
        for folder in folders {
            for names in &policy.rule_files {
                let mut choices = names.split('|').map(|name| files_at(&folder.join(name)));
                let files = choices.find(|files| !files.is_empty()).unwrap_or_default();
                for file in files {
                    match policy.loads_rule_files {
                        true => project.check_link(&file, settings)?,
                        false => found.add(&file, &project),
                    }
                }
            }
        }
        Ok(found)
    }

    /// Adds `first`, and all that it imports.
    fn add(&mut self, first: &Path, project: &Project<'_>) {
        let mut left = vec![first.to_owned()];
        while let Some(path) = left.pop() {
            let Ok(real) = dunce::canonicalize(&path) else { continue };
            if self.seen.contains(&real) {
                continue;
            }
            self.seen.push(real.clone());
            let name = path.strip_prefix(project.top).unwrap_or(&path).display().to_string();
            match self.text_of(&real, project) {
                Ok(text) => {
                    let folder = path.parent().filter(|_| project.has_imports);
                    left.extend(
                        folder.into_iter().flat_map(|it| imports(&text, it).into_iter().rev()),
                    );
                    self.texts.push((name, text));
                }
                Err(why) => self.notices.push(format!("the rule file {name} was left out: {why}")),
            }
        }
    }

    fn text_of(&mut self, real: &Path, project: &Project<'_>) -> Result<String, String> {
        let inside = real.strip_prefix(project.top).map_err(|_| "it is outside the project")?;
        if project.guarded.covers(real) || inside.iter().any(|part| part == ".git") {
            return Err("it is guarded".into());
        }
        let bytes = self.bytes + real.metadata().map_or(0, |it| it.len());
        if bytes > MAX_BYTES {
            return Err("the rule files would have more than 1 MiB".into());
        }
        self.bytes = bytes;
        text_file::read(real).map_err(|cause| cause.to_string())
    }
}

struct Project<'a> {
    top: &'a Path,
    guarded: Guarded,
    has_imports: bool,
}

impl Project<'_> {
    fn check_link(&self, file: &Path, settings: &Settings) -> Result<()> {
        if dunce::canonicalize(file).is_ok_and(|real| real.starts_with(self.top)) {
            return Ok(());
        }
        Err(Error::unsupported(format!(
            "{} is a link out of the project, and {} would send that file to its model; to accept \
             that, use {}",
            file.display(),
            settings.agent(),
            settings.call.hints.trust
        )))
    }
}

/// The files that words such as `@docs/style.md` name, outside blocks of code.
fn imports(text: &str, folder: &Path) -> Vec<PathBuf> {
    imported_names(text).map(|name| folder.join(name)).filter(|path| path.is_file()).collect()
}

pub(crate) fn imported_names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split("```").step_by(2).flat_map(str::split_whitespace);
    let names = words.filter_map(|word| word.strip_prefix('@'));
    names.map(|name| name.trim_end_matches(['.', ',', ';', ':', ')']))
}
