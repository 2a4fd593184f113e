//! A copy of the input in UTF-8. It can be read several times, even if the input is a pipe, and it
//! stays the same while the input is edited.

use std::io::{BufRead, Write};

use acp_llm::Error;
use encoding_rs::{DecoderResult, Encoding};
use tempfile::SpooledTempFile;

use crate::commands::batch::scratch;
use crate::settings::invalid;

/// Stands where the input could not be decoded. UTF-8 never holds this byte.
pub(super) const UNDECODABLE: u8 = 0xff;
const SAVE_AS_CSV: &str = "save the sheet as \"CSV UTF-8\"";
/// How files begin that are given in place of text, what each is, and the way out.
const SIGNATURES: [(&[u8], &str, &str); 4] = [
    (b"PK\x03\x04", "a workbook (.xlsx, .ods, .numbers) or a zip archive", SAVE_AS_CSV),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook (.xls)", SAVE_AS_CSV),
    (b"\x1f\x8b", "compressed with gzip", "unpack it, or pipe it to --input -"),
    (b"PAR1\x15", "a Parquet file", "export it as JSON Lines or CSV"),
];

pub(super) struct Snapshot {
    pub text: SpooledTempFile,
    /// The first line that could not be decoded.
    pub undecodable_line: Option<u64>,
    /// The one that was asked for, unless a byte order mark names another.
    pub encoding: &'static Encoding,
}

impl Snapshot {
    pub(super) fn take(
        name: &str,
        mut input: impl BufRead,
        encoding: &'static Encoding,
    ) -> Result<Self, Error> {
        let (mut text, mut decoder) = (scratch::file(), encoding.new_decoder());
        let (mut decoded, mut line, mut undecodable_line) = (vec![0; 64 << 10], 1, None);
        let mut is_start = true;
        loop {
            let bytes = input
                .fill_buf()
                .map_err(|cause| invalid(format!("cannot read {name}: {cause}")))?;
            let is_last = bytes.is_empty();
            let signature = SIGNATURES.iter().find(|it| is_start && bytes.starts_with(it.0));
            if let Some((_, what, step)) = signature {
                return Err(invalid(format!("{name} is {what}, not CSV or JSON Lines; {step}")));
            }
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(bytes, &mut decoded, is_last);
            input.consume(read);
            let piece = &decoded[..written];
            if std::mem::take(&mut is_start) && piece.iter().take(8).any(|byte| *byte == 0) {
                return Err(invalid(format!(
                    "{name} is not UTF-8 text; save it as UTF-8, or if it is UTF-16 without a byte \
                     order mark, give --encoding utf-16le"
                )));
            }
            line += piece.iter().filter(|byte| **byte == b'\n').count() as u64;
            text.write_all(piece).map_err(scratch::fault)?;
            match result {
                DecoderResult::Malformed(..) => {
                    undecodable_line.get_or_insert(line);
                    text.write_all(&[UNDECODABLE]).map_err(scratch::fault)?;
                }
                DecoderResult::InputEmpty if is_last => {
                    return Ok(Self { text, undecodable_line, encoding: decoder.encoding() });
                }
                _ => {}
            }
        }
    }
}

/// The end of a sentence about a line that could not be decoded.
pub(super) fn is_not(encoding: &'static Encoding) -> String {
    format!(
        "is not {} text; save the file as UTF-8, or name its encoding, as with --encoding windows-1252",
        encoding.name()
    )
}
