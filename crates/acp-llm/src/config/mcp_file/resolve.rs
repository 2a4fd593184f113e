//! Turns a file's entry into what ACP can say of a server: a command, arguments and variables.

use std::path::Path;

use super::placeholders::Placeholders;
use crate::config::anchored;
use crate::profile::split_command;
use crate::types::{McpEntry, McpServer, Result};
use crate::util::env_file;

pub(super) fn server(
    mut entry: McpEntry,
    placeholders: &Placeholders<'_>,
    workspace: Option<&Path>,
) -> Result<McpServer, String> {
    placeholders.fill_entry(&mut entry)?;
    let (project, cwd, env_file) = (&placeholders.project, entry.cwd.take(), entry.env_file.take());
    let mut server = McpServer::try_from(entry)?;
    let McpServer::Stdio { command, args, env } = &mut server else { return Ok(server) };
    if let Some(file) = env_file {
        let read = env_file::read(&anchored(file.as_ref(), project));
        let from_file = read.map_err(|cause| format!("\"envFile\": {cause}"))?;
        *env = from_file.into_iter().chain(std::mem::take(env)).collect();
    }
    let given = cwd.map(|cwd| anchored(cwd.as_ref(), project));
    let directory = given.as_ref().unwrap_or(project);
    if !directory.is_dir() {
        return Err(format!("\"cwd\": {} is no directory", directory.display()));
    }
    if is_a_whole_line(command, directory)
        && let Some(mut words) = split_command(command)
    {
        *command = words.remove(0);
        args.splice(..0, words);
    }
    if Path::new(command).starts_with("~") {
        *command = anchored(command.as_ref(), directory).to_string_lossy().into();
    }
    let is_there_anyway = workspace.and_then(|it| dunce::canonicalize(it).ok())
        == dunce::canonicalize(directory).ok();
    let is_relative_path = |word: &String| {
        !word.is_empty() && Path::new(word).is_relative() && directory.join(word).exists()
    };
    let has_relative_path = args.iter().any(is_relative_path)
        || command.contains(std::path::is_separator) && is_relative_path(command);
    if !is_there_anyway && (given.is_some() || cfg!(unix) && has_relative_path) {
        start_in(directory, command, args)?;
    }
    Ok(server)
}

/// Such as `npx -y server`, and unlike `/My Tools/server`.
fn is_a_whole_line(command: &str, directory: &Path) -> bool {
    command.contains(' ') && which::which_in(command, None::<&str>, directory).is_err()
}

/// ACP has no field for a server's directory. The words reach the shell as arguments, so none of
/// them is interpreted.
fn start_in(directory: &Path, command: &mut String, args: &mut Vec<String>) -> Result<(), String> {
    if cfg!(windows) {
        return Err("\"cwd\" cannot be passed on to an agent on Windows; remove it".into());
    }
    let program = std::mem::replace(command, "/bin/sh".into());
    let directory = directory.to_string_lossy();
    let words = ["-c", r#"cd "$0" && exec "$@""#, &directory, &program];
    args.splice(..0, words.map(String::from));
    Ok(())
}
