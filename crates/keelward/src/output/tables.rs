//! Tables, and how a value is written in one.

use comfy_table::{Table, presets::NOTHING};
use itertools::Itertools;
use jiff::Timestamp;
use keelward_policy::syntax::Labels;
use serde_json::Value;

use super::terminal::one_line;

/// Lays out rows in aligned columns, as kubectl does. Without rows the result is empty, and has no headings either.
pub fn table<const COLUMNS: usize>(
    headings: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(headings.as_slice());
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|text| one_line(text)).collect_vec()));
    if table.is_empty() {
        return String::new();
    }

    for column in table.column_iter_mut() {
        column.set_padding((0, 3));
    }
    table.trim_fmt()
}

/// A line for each fact that is not empty, with the texts lined up after their labels.
pub fn facts<const COUNT: usize>(facts: [(&str, String); COUNT]) -> Vec<String> {
    facts.iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("{label:13} {text}")).collect()
}

/// A command on one line, with quotes where a shell would need them to find the same words.
pub fn shell_line(command: &[String]) -> String {
    let words = command.iter().map(|word| word.replace('\0', "\\0")).collect_vec();
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// A value that can be written for people, in a table or inside a sentence.
pub trait Cell {
    /// The value on one line. Times are in whole seconds, lists are joined by commas, and a missing value is empty.
    fn cell(&self) -> String;
}

impl Cell for String {
    fn cell(&self) -> String {
        one_line(self)
    }
}

impl Cell for Timestamp {
    fn cell(&self) -> String {
        format!("{self:.0}")
    }
}

impl<T: Cell> Cell for Option<T> {
    fn cell(&self) -> String {
        match self {
            Some(value) => value.cell(),
            None => String::new(),
        }
    }
}

impl<T: Cell> Cell for Vec<T> {
    fn cell(&self) -> String {
        self.iter().map(T::cell).join(",")
    }
}

impl Cell for Labels {
    fn cell(&self) -> String {
        self.iter().map(|(key, value)| format!("{key}={}", value.cell())).join(",")
    }
}

/// For JSON that has no fixed shape, such as the data of a catalogue item.
impl Cell for Value {
    fn cell(&self) -> String {
        match self {
            Value::Null => String::new(),
            Value::Bool(_) | Value::Number(_) => self.to_string(),
            Value::String(text) => text.cell(),
            Value::Array(items) => items.cell(),
            Value::Object(fields) => fields.iter().map(|(key, value)| format!("{key}={}", value.cell())).join(","),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn columns_are_aligned_and_a_cell_cannot_forge_a_row() {
        let rows = [["ana".to_owned(), "a\nb".to_owned()], ["robert".to_owned(), "c".to_owned()]];
        assert_eq!(table(["NAME", "WHY"], rows), "NAME     WHY\nana      a\\nb\nrobert   c");
    }

    #[test]
    fn a_table_without_rows_has_no_headings() {
        assert_eq!(table(["NAME"], Vec::<[String; 1]>::new()), "");
    }

    #[test]
    fn a_time_is_shown_in_whole_seconds_and_text_that_looks_like_one_is_left_alone() {
        let text = "2031-01-01T09:00:00.25+02:00";
        assert_eq!(text.parse::<Timestamp>().unwrap().cell(), "2031-01-01T07:00:00Z");
        assert_eq!(text.to_owned().cell(), text);
        assert_eq!(json!({"built": text}).cell(), format!("built={text}"));
    }

    #[test]
    fn nested_json_is_written_on_one_line() {
        let value = json!({"teams": ["web", "db"], "locked": false, "until": null});
        assert_eq!(value.cell(), "teams=web,db,locked=false,until=");
    }
}
