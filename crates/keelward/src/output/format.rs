//! Printing a command's result in the format that `-o` names.

use std::io::{self, Write};

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::{exit::is_broken_pipe, tables::table, terminal::escape_controls};

// The values of `-o`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// One JSON value a line.
    Jsonl,
    Yaml,
    /// For `diff`. Elsewhere it is the same as text.
    Markdown,
    /// For `audit list` and `review`.
    Csv,
}

impl Format {
    /// Whether this format is read by a person, and not parsed by a program.
    pub fn is_for_people(self) -> bool {
        matches!(self, Self::Text | Self::Markdown)
    }

    /// Prints a result. People get what `as_text` makes of it, and programs get the result itself.
    ///
    /// A closed stdout is not an error here: a command's work and exit status do not depend on anyone reading.
    pub fn show<T: Serialize + ?Sized>(self, result: &T, as_text: impl FnOnce(&T) -> String) -> Result<()> {
        match self.show_part(result, as_text) {
            Err(error) if is_broken_pipe(&error) => Ok(()),
            outcome => outcome,
        }
    }

    /// Prints one part of a long result. Unlike [`Self::show`], it fails once nobody reads, which ends the command.
    pub fn show_part<T: Serialize + ?Sized>(self, result: &T, as_text: impl FnOnce(&T) -> String) -> Result<()> {
        let text = self.render(result, as_text)?;
        if !text.is_empty() {
            writeln!(io::stdout(), "{}", text.trim_end_matches('\n'))?;
        }
        Ok(())
    }

    /// Prints a list. People get a table, in which `row` gives each item's cells.
    pub fn list<T: Serialize, const COLUMNS: usize>(
        self,
        items: &[T],
        headings: [&str; COLUMNS],
        row: impl Fn(&T) -> [String; COLUMNS],
    ) -> Result<()> {
        self.show(items, |_| table(headings, items.iter().map(row)))
    }

    /// Prints Kubernetes-style objects. People get YAML documents, and programs get one `List`.
    pub fn objects(self, objects: &[Value]) -> Result<()> {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        self.show(&list, |_| objects.iter().map(keelward_kubernetes::to_yaml).join("---\n"))
    }

    /// Prints a document that has no other text form, such as a kubeconfig. People get YAML.
    pub fn document(self, document: &Value) -> Result<()> {
        let format = if self.is_for_people() { Self::Yaml } else { self };
        format.show(document, |_| String::new())
    }

    fn render<T: Serialize + ?Sized>(self, result: &T, as_text: impl FnOnce(&T) -> String) -> Result<String> {
        let text = match self {
            // The commands that take it write it themselves.
            Self::Csv => as_text(result),
            Self::Text | Self::Markdown => escape_controls(&as_text(result), &['\n', '\t']).into_owned(),
            Self::Json => serde_json::to_string_pretty(result)?,
            Self::Yaml => serde_saphyr::to_string(&serde_json::to_value(result)?)?,
            Self::Jsonl => match serde_json::to_value(result)? {
                Value::Array(items) => items.iter().join("\n"),
                single => single.to_string(),
            },
        };
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_keeps_its_layout_but_cannot_drive_the_terminal() {
        let text = Format::Text.render("a\tb\n\u{1b}[2J\r", |text| text.to_owned()).unwrap();
        assert_eq!(text, "a\tb\n\\u{1b}[2J\\r");
    }

    #[test]
    fn json_lines_have_one_item_of_a_list_each() {
        let render = |result: Value| Format::Jsonl.render(&result, |_| String::new()).unwrap();
        assert_eq!(render(json!([{"id": 1}, {"id": null}])), "{\"id\":1}\n{\"id\":null}");
        assert_eq!(render(json!({"ids": [1, 2]})), "{\"ids\":[1,2]}");
        assert_eq!(render(json!([])), "");
    }
}
