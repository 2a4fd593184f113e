//! Images, recordings and files, which come as data or not at all.

use acp_llm::{Media, Part};

use crate::error::{ApiError, Result};

pub(super) fn not_data(key: &str) -> ApiError {
    ApiError::field(
        key,
        "cannot be used: the gateway fetches nothing; send the content as base64 data",
    )
}

/// A `data:` URL.
pub(super) fn from_url(key: &str, mut url: String) -> Result<Media> {
    let comma = url.find(',').filter(|_| is_data_url(&url)).ok_or_else(|| not_data(key))?;
    let head = url["data:".len()..comma].to_ascii_lowercase();
    let mime_type = head.split(';').next().filter(|it| !it.is_empty()).unwrap_or("text/plain");
    url.drain(..=comma);
    if head.ends_with(";base64") {
        return from_base64(key, mime_type.into(), url);
    }
    Ok(Media::new(mime_type, percent_encoding::percent_decode_str(&url).collect::<Vec<_>>()))
}

pub(super) fn from_base64(key: &str, mime_type: String, mut base64: String) -> Result<Media> {
    let is_valid = |text: &str| {
        let digits = text.trim_end_matches('=');
        let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/';
        // Without an early exit, this is done many bytes at a time.
        digits.len() % 4 != 1 && digits.bytes().fold(true, |all, byte| all & is_digit(byte))
    };
    if !is_valid(&base64) {
        // The `base64` command breaks its lines.
        base64.retain(|character| !character.is_ascii_whitespace());
        if !is_valid(&base64) {
            return Err(ApiError::field(key, "is not valid base64"));
        }
    }
    base64.truncate(base64.trim_end_matches('=').len());
    base64.push_str(&"=".repeat(base64.len().next_multiple_of(4) - base64.len()));
    Ok(Media { mime_type, base64 })
}

/// A `data:` URL, or bare base64 whose media type goes by the name.
pub(super) fn file(key: &str, name: Option<String>, data: String) -> Result<Part> {
    let name = name.unwrap_or_else(|| "file".into());
    let media = if is_data_url(&data) {
        from_url(key, data)?
    } else {
        let guess = mime_guess::from_path(&name).first_raw();
        from_base64(key, guess.unwrap_or("application/octet-stream").into(), data)?
    };
    Ok(Part::file(name, media))
}

fn is_data_url(text: &str) -> bool {
    text.get(.."data:".len()).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:"))
}
