//! Results go to stdout, and everything else to stderr.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, Write},
};

use anyhow::Result;
use comfy_table::{Table, presets::NOTHING};
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

/// The command worked, and its answer is no. It has said all there is to say.
#[derive(Debug, thiserror::Error)]
#[error("a finding")]
pub struct Finding;

/// The reader has all that it wants, as with `| head`.
pub fn is_unread(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub fn finding_if(found: bool) -> Result<()> {
    if found { Err(Finding.into()) } else { Ok(()) }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// One JSON value a line.
    Jsonl,
    Yaml,
    /// For `diff`. Elsewhere it is the same as text.
    Markdown,
}

impl Format {
    pub fn is_for_people(self) -> bool {
        matches!(self, Self::Text | Self::Markdown)
    }

    /// Prints a result, in words if that is the format. The command's work and exit status do not depend on a reader.
    pub fn show<T: Serialize + ?Sized>(self, result: &T, words: impl FnOnce(&T) -> String) -> Result<()> {
        self.show_part(result, words).or_else(|error| if is_unread(&error) { Ok(()) } else { Err(error) })
    }

    /// The same for one part of many. It fails once nobody reads, which ends the command.
    pub fn show_part<T: Serialize + ?Sized>(self, result: &T, words: impl FnOnce(&T) -> String) -> Result<()> {
        let text = match self {
            Self::Text | Self::Markdown => inert(&words(result), &['\n', '\t']).into_owned(),
            Self::Json => serde_json::to_string_pretty(result)?,
            Self::Yaml => serde_saphyr::to_string(&serde_json::to_value(result)?)?,
            Self::Jsonl => match serde_json::to_value(result)? {
                Value::Array(items) => items.iter().join("\n"),
                one => one.to_string(),
            },
        };
        if !text.is_empty() {
            writeln!(io::stdout(), "{}", text.trim_end_matches('\n'))?;
        }
        Ok(())
    }

    /// Prints a list of objects as a table. A column is a heading and the JSON pointer of its field.
    pub fn list(self, items: &Value, columns: &[(&str, &str)]) -> Result<()> {
        self.show(items, |items| columns_of(items, columns))
    }

    /// Prints objects as YAML documents, or as one list.
    pub fn objects(self, objects: &[Value]) -> Result<()> {
        let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": objects});
        self.show(&list, |_| objects.iter().map(keelward_projector::manifest::to_yaml).join("---\n"))
    }

    /// Prints a document that is YAML by nature.
    pub fn document(self, document: &Value) -> Result<()> {
        if self.is_for_people() { Self::Yaml } else { self }.show(document, |_| String::new())
    }
}

/// Names and reasons come from other users, and must not be able to drive the reader's terminal.
fn inert<'a>(text: &'a str, kept: &[char]) -> Cow<'a, str> {
    let is_active = |c: char| c.is_control() && !kept.contains(&c);
    if !text.contains(is_active) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_active(c) { c.escape_default().to_string() } else { c.into() })
        .collect::<String>()
        .into()
}

/// Text that cannot start a line of its own.
pub fn one_line(text: &str) -> String {
    inert(text, &[]).into()
}

pub fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", inert(&message.to_string(), &['\n']));
}

/// The items of a JSON list.
pub fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A JSON value as it would stand in a table.
pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => match text.parse::<jiff::Timestamp>() {
            Ok(time) => format!("{time:.0}"),
            Err(_) => one_line(text),
        },
        Value::Array(items) => items.iter().map(cell).join(","),
        Value::Object(fields) => fields.iter().map(|(key, value)| format!("{key}={}", cell(value))).join(","),
        other => other.to_string(),
    }
}

pub fn columns_of(items: &Value, columns: &[(&str, &str)]) -> String {
    let row = |item: &Value| {
        columns.iter().map(|(_, pointer)| item.pointer(pointer).map(cell).unwrap_or_default()).collect_vec()
    };
    table(&columns.iter().map(|(heading, _)| *heading).collect_vec(), each(items).map(row))
}

/// Aligned columns, as kubectl prints them. Nothing at all if there are no rows.
pub fn table<Row: IntoIterator<Item = String>>(headings: &[&str], rows: impl IntoIterator<Item = Row>) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(headings);
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|text| one_line(&text)).collect_vec()));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    if table.is_empty() { String::new() } else { table.trim_fmt() }
}

/// It draws on stderr, and only if that is a terminal.
pub fn progress_bar(doing: &'static str) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}").unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::no_length().with_style(style).with_message(doing).with_finish(indicatif::ProgressFinish::AndClear)
}
