use std::fs::Metadata;
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::Serialize;

use crate::types::Result;

/// Stands for content that is compared but not kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Digest([u8; 32]);

impl Digest {
    pub(crate) fn of(value: &impl Serialize) -> Self {
        let mut digester = Digester::default();
        digester.json(value);
        digester.finish()
    }

    /// The same as [`Digester::more`] gives.
    pub(crate) fn of_text(text: &str) -> Self {
        Self(blake3::hash(text.as_bytes()).into())
    }

    pub(crate) fn hex(self) -> String {
        blake3::Hash::from(self.0).to_hex().to_string()
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Serialize for Digest {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&blake3::Hash::from(self.0).to_hex())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Digester(blake3::Hasher);

impl Digester {
    /// The length goes first, so that no two lists of fields give the same bytes.
    pub(crate) fn field(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let bytes = bytes.as_ref();
        match u8::try_from(bytes.len()) {
            Ok(length) if length < u8::MAX => self.0.update(&[length]),
            _ => self.0.update(&[u8::MAX]).update(&bytes.len().to_le_bytes()),
        };
        self.0.update(bytes);
        self
    }

    /// Says which fields follow.
    pub(crate) fn tag(&mut self, tag: u8) -> &mut Self {
        self.0.update(&[tag]);
        self
    }

    /// More of one field, which must be the only one.
    pub(crate) fn more(&mut self, text: &str) -> &mut Self {
        self.0.update(text.as_bytes());
        self
    }

    pub(crate) fn json(&mut self, value: &impl Serialize) -> &mut Self {
        // What cannot be written as JSON must still equal nothing else.
        self.field(serde_json::to_vec(value).unwrap_or_else(|_| random_hex().into_bytes()))
    }

    /// What tells that a file has changed, without reading it.
    pub(crate) fn file(&mut self, path: &Path, file: &Metadata) -> &mut Self {
        // Installers and `cp -p` set the time of a change, but cannot set these.
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            self.json(&(file.ino(), file.ctime(), file.ctime_nsec()));
        }
        let modified = file.modified().ok().map(|time| time.duration_since(UNIX_EPOCH).ok());
        self.field(path.as_os_str().as_encoded_bytes()).json(&(file.len(), modified))
    }

    pub(crate) fn finish(&self) -> Digest {
        Digest(self.0.finalize().into())
    }
}

/// 32 hexadecimal digits that cannot be guessed.
pub(crate) fn random_hex() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
