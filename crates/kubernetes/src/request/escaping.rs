//! Percent-encoding, read strictly.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use super::target::Ambiguity;

/// Whether every `%` is followed by two hexadecimal digits.
pub(super) fn is_well_escaped(text: &str) -> bool {
    text.split('%').skip(1).all(|after_percent| match after_percent.as_bytes() {
        [first, second, ..] => first.is_ascii_hexdigit() && second.is_ascii_hexdigit(),
        _ => false,
    })
}

/// The decoded parts of a path. One slash at its end is ignored. A path that does not begin with a slash has no parts.
pub(super) fn decode_path(path: &str) -> Result<Vec<Cow<'_, str>>, Ambiguity> {
    let Some(path) = path.strip_prefix('/') else { return Ok(Vec::new()) };
    let path = path.strip_suffix('/').unwrap_or(path);
    if path.is_empty() {
        return Ok(Vec::new());
    }
    path.split('/').map(decode_segment).collect()
}

fn decode_segment(raw: &str) -> Result<Cow<'_, str>, Ambiguity> {
    let segment = match percent_decode_str(raw).decode_utf8() {
        Ok(segment) if is_well_escaped(raw) => segment,
        _ => return Err("the path is badly escaped"),
    };
    // Something on the way might clean such a path, or decode it again, and so reach another object than was judged.
    let may_be_cleaned = matches!(&*segment, "" | "." | "..");
    let may_be_read_anew = segment.contains(|c: char| matches!(c, '/' | '\\' | '%') || c.is_control());
    if may_be_cleaned || may_be_read_anew {
        return Err("the path has an empty, dotted or doubly escaped part");
    }
    Ok(segment)
}
