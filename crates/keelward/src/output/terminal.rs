//! Writing to a terminal safely.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, Write},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Writes each control character as an escape such as `\u{1b}`, except for those in `kept`.
///
/// Names and reasons come from other users, and must not be able to drive the reader's terminal.
pub(super) fn escape_controls<'a>(text: &'a str, kept: &[char]) -> Cow<'a, str> {
    let needs_escape = |character: char| character.is_control() && !kept.contains(&character);
    if !text.contains(needs_escape) {
        return Cow::Borrowed(text);
    }

    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if needs_escape(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

/// Escapes every control character, line breaks included, so that the text cannot pose as a line of its own.
pub fn one_line(text: &str) -> String {
    escape_controls(text, &[]).into_owned()
}

/// Prints a message on stderr. A failure to write is ignored, since there is nowhere left to report it.
pub fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", escape_controls(&message.to_string(), &['\n']));
}

/// A progress bar that is drawn on stderr if that is a terminal, and is cleared when it is dropped.
pub fn progress_bar(label: &'static str) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}").unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::no_length().with_style(style).with_message(label).with_finish(ProgressFinish::AndClear)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_escapes_control_characters_and_nothing_else() {
        assert_eq!(one_line("a\nb\t\u{9b}é"), "a\\nb\\t\\u{9b}é");
        assert_eq!(one_line("Zoë said \"no\""), "Zoë said \"no\"");
    }
}
