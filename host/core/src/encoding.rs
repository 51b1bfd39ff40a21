//! Text files as people save them.

/// Bytes that are not text.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct NotText {
    /// The offset of the first byte that is not UTF-8, if the rest looks like it.
    pub at: Option<usize>,
}

/// Reads UTF-8 or, after a byte order mark, UTF-16. The mark is dropped, and a file whose lines
/// all end in a lone CR gets LF instead.
#[doc(hidden)]
pub fn decode_text(bytes: &[u8]) -> Result<String, NotText> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map_err(|_| NotText { at: None })
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => str::from_utf8(bytes)
            .map_err(|error| NotText { at: Some(error.valid_up_to()) })?
            .to_owned(),
    };
    match text.trim_start_matches('\u{feff}') {
        text if text.contains('\0') => Err(NotText { at: None }),
        text if text.contains('\n') => Ok(text.to_owned()),
        text => Ok(text.replace('\r', "\n")),
    }
}
