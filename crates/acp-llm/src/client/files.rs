//! The pieces of a request that come from files.

use std::path::Path;

use crate::types::{Error, Format, Media, Part, Result, encoding};
use crate::util::text_file;

impl Part {
    /// Reads a file of at most 64 MiB. Its extension gives the media type. Text must be UTF-8, or
    /// UTF-16 with its byte order mark.
    pub fn attach(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = text_file::read_bytes(path, "attach")?;
        let guess = mime_guess::from_path(path).first_raw();
        // Source files share extensions with media (`.ts`, `.m`), so the content decides.
        let is_text = encoding::decode(&bytes).is_some();
        let mime_type = match guess {
            Some(guess) if !is_text || guess.starts_with("text/") => guess,
            Some(guess @ ("application/json" | "application/pdf")) => guess,
            _ if is_text => "text/plain",
            _ => "application/octet-stream",
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut part = Self::file(name, Media::new(mime_type, bytes));
        if let Self::File(file) = &mut part {
            if !is_text {
                // Text in another encoding is refused before an agent is started for it.
                file.text()?;
            }
            file.path = std::path::absolute(path).ok();
        }
        Ok(part)
    }
}

impl Format {
    /// Requires the JSON Schema that is in a file.
    pub fn read_schema(path: impl AsRef<Path>) -> Result<Self> {
        text_file::json(path.as_ref()).map(Self::Schema)
    }

    /// Requires the JSON Schema that is written in `text`, as it could be in a file.
    pub fn parse_schema(text: &str) -> Result<Self> {
        let refuse = |cause| Error::invalid(format!("the schema is not JSON: {cause}"));
        text_file::parse_json(text).map(Self::Schema).map_err(refuse)
    }
}
