//! Finds the line of a field, by reading its file again with positions.

use std::{collections::HashMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::{Location, Spanned};

use super::{Origin, Source, document::visit_scalars, parse_documents};
use crate::{Position, Problem};

/// An outline costs many times its text, so a larger file's problems name the object and go without a line.
const LARGEST_OUTLINED: usize = 16 << 20;

/// A document's shape: each child's key (none in a list), where it stands, and its own shape.
#[derive(Default)]
struct Outline(Vec<(Option<String>, Location, Outline)>);

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    visit_scalars!(|_| Self::default());

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut seq: A) -> Result<Self, A::Error> {
        while let Some(item) = seq.next_element::<Spanned<Self>>()? {
            self.0.push((None, item.referenced, item.value));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<Spanned<String>, Self>()? {
            self.0.push((Some(key.value), key.referenced, value));
        }
        Ok(self)
    }
}

impl Outline {
    fn child(&self, step: &str) -> Option<(Location, &Self)> {
        let child = match step.strip_suffix(']') {
            Some(index) => self.0.get(index.parse::<usize>().ok()?),
            None => self.0.iter().find(|(key, ..)| key.as_deref() == Some(step)),
        };
        child.map(|(_, location, child)| (*location, child))
    }

    /// Where the field stands or, if it is missing, the nearest thing above it.
    fn find(&self, item: Option<usize>, field: &str) -> Option<Location> {
        let list = self.child("items").map_or(self, |(_, items)| items);
        let (mut found, mut here) = match item {
            Some(index) => list.child(&format!("{index}]"))?,
            None => (self.0.first()?.1, self),
        };
        let field = if field.is_empty() { "metadata.name" } else { field };
        for step in field.split(['.', '[']) {
            let Some(child) = here.child(step) else { break };
            (found, here) = child;
        }
        Some(found)
    }
}

pub(super) fn all(sources: &[Source], problems: Vec<(Problem, Option<Origin>)>) -> Vec<Problem> {
    let mut files = HashMap::new();
    let mut locate = |origin: Origin, field: &str| {
        let source = sources.get(origin.source).filter(|source| source.text.len() <= LARGEST_OUTLINED)?;
        let (documents, lines): &(Vec<Outline>, Vec<_>) = files
            .entry(origin.source)
            .or_insert_with(|| (parse_documents(source).unwrap_or_default(), source.text.lines().collect()));
        let location = documents.get(origin.document)?.find(origin.item, field)?;
        Some(on_line(source, location, lines.get(line_index(location)).copied()))
    };
    let located = problems.into_iter().map(|(problem, origin)| Problem {
        position: origin.and_then(|origin| locate(origin, &problem.field)).or(problem.position),
        ..problem
    });
    located.collect()
}

fn line_index(location: Location) -> usize {
    (location.line() as usize).saturating_sub(1)
}

pub(super) fn position(source: &Source, location: Location) -> Position {
    on_line(source, location, source.text.lines().nth(line_index(location)))
}

fn on_line(source: &Source, location: Location, line: Option<&str>) -> Position {
    const AROUND: usize = 80;
    let column = (location.column() as usize).max(1);
    let skipped = (column - 1).saturating_sub(AROUND);
    let shown = line.unwrap_or_default().chars().skip(skipped).take(2 * AROUND);
    Position {
        file: source.name.clone(),
        line: line_index(location) + 1,
        column,
        excerpt: shown.map(|c| if c.is_control() { ' ' } else { c }).collect(),
        caret: column - 1 - skipped,
    }
}
