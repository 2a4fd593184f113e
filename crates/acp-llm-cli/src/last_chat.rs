//! Which session was last chatted in, in each directory, so that `--continue` finds it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use acp_llm::Preset;
use acp_llm::internal::places;

/// Notes a chat as the last of its directory, and as the last there with its agent.
pub(crate) fn note(preset: &Preset, session: &str) -> io::Result<()> {
    let folder = folder()?;
    places::create_private_dir(&folder)?;
    for is_of_agent in [false, true] {
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(session.as_bytes())?;
        file.persist(folder.join(file_name(preset, is_of_agent)?))?;
    }
    Ok(())
}

/// The name of the last chat in the preset's directory: with its agent, or with any.
pub(crate) fn find(preset: &Preset, is_of_agent: bool) -> Option<String> {
    let file = folder().ok()?.join(file_name(preset, is_of_agent).ok()?);
    std::fs::read_to_string(file).ok().filter(|name| !name.is_empty())
}

fn folder() -> io::Result<PathBuf> {
    Ok(places::state_dir().map_err(io::Error::other)?.join("last-chats"))
}

fn file_name(preset: &Preset, is_of_agent: bool) -> io::Result<String> {
    let directory = preset.cwd.as_deref().unwrap_or(Path::new(".")).canonicalize()?;
    let agent = is_of_agent.then(|| preset.agent.as_deref().unwrap_or("custom"));
    let mut hasher = blake3::Hasher::new();
    write!(hasher, "{}\0{}\0", preset.plain == Some(true), agent.unwrap_or_default())?;
    hasher.update(directory.as_os_str().as_encoded_bytes());
    Ok(hasher.finalize().to_hex()[..32].into())
}
