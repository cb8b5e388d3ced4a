//! Finds the line of a field, by reading its file again with positions.

use std::{collections::HashMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::{Location, Spanned};

use super::{Source, document::visit_scalars, parse_documents, source::line_index};
use crate::Position;

/// An outline takes many times the memory of its text. Problems in a file larger than this name the object, and go
/// without a line.
const MAX_OUTLINED_BYTES: usize = 16 << 20;

/// Where an object was written.
#[derive(Debug, Clone, Copy)]
pub(super) struct Origin {
    /// The index of its file.
    pub source: usize,
    /// The index of its document in that file.
    pub document: usize,
    /// Its index in that document, if the document is a list.
    pub item: Option<usize>,
}

/// Finds fields in a set of files. It reads each file at most once, when it is first asked about it.
pub(super) struct Locator<'a> {
    sources: &'a [Source],
    /// By index in `sources`.
    outlined: HashMap<usize, OutlinedFile<'a>>,
}

struct OutlinedFile<'a> {
    documents: Vec<Outline>,
    lines: Vec<&'a str>,
    /// The lines that have had a problem. JSON can be one line, which must not be scanned again for each.
    characters: HashMap<usize, Vec<char>>,
}

impl<'a> Locator<'a> {
    pub(super) fn new(sources: &'a [Source]) -> Self {
        Self { sources, outlined: HashMap::new() }
    }

    /// The position of a field, such as `spec.rules[0]`, of the object that was written at `origin`.
    pub(super) fn find(&mut self, origin: Origin, field: &str) -> Option<Position> {
        let source: &'a Source = self.sources.get(origin.source)?;
        if source.text.len() > MAX_OUTLINED_BYTES {
            return None;
        }

        let file = self.outlined.entry(origin.source).or_insert_with(|| OutlinedFile {
            documents: parse_documents::<Outline>(source).unwrap_or_default(),
            lines: source.text.lines().collect(),
            characters: Default::default(),
        });
        let location = file.documents.get(origin.document)?.find(origin.item, field)?;
        let text = file.lines.get(line_index(location)).copied().unwrap_or_default();
        let line = file.characters.entry(line_index(location)).or_insert_with(|| text.chars().collect());
        Some(source.position_on_line(location, line.iter().copied()))
    }
}

/// The shape of a YAML value, with positions and without its data. A scalar has no children.
#[derive(Default)]
struct Outline {
    children: Vec<Child>,
}

/// An entry of a map, or an item of a list.
struct Child {
    /// An item of a list has no key.
    key: Option<String>,
    location: Location,
    outline: Outline,
}

impl Outline {
    /// Where a field was written in this document or, if it is missing, the nearest thing above it.
    ///
    /// `item` is the object's index, if the document is a list.
    fn find(&self, item: Option<usize>, field: &str) -> Option<Location> {
        let (mut location, mut outline) = match item {
            Some(index) => {
                let object = self.list_items().get(index)?;
                (object.location, &object.outline)
            }
            None => (self.children.first()?.location, self),
        };

        // A problem with the object as a whole is shown at its name.
        let field = if field.is_empty() { "metadata.name" } else { field };
        for step in field.split(['.', '[']) {
            let Some(child) = outline.child(step) else { break };
            location = child.location;
            outline = &child.outline;
        }
        Some(location)
    }

    /// The objects of a document that is a list: either a `kind: List` with `items`, or a bare list.
    fn list_items(&self) -> &[Child] {
        match self.child("items") {
            Some(items) => &items.outline.children,
            None => &self.children,
        }
    }

    /// Follows one step of a field's path. Split at `.` and `[`, `rules[0]` is the key `rules` and the index `0]`.
    fn child(&self, step: &str) -> Option<&Child> {
        match step.strip_suffix(']') {
            Some(index) => self.children.get(index.parse::<usize>().ok()?),
            None => self.children.iter().find(|child| child.key.as_deref() == Some(step)),
        }
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OutlineVisitor)
    }
}

struct OutlineVisitor;

impl<'de> Visitor<'de> for OutlineVisitor {
    type Value = Outline;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    visit_scalars!(|_| Outline::default());

    fn visit_str<E>(self, _: &str) -> Result<Outline, E> {
        Ok(Outline::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Outline, A::Error> {
        let mut children = Vec::new();
        while let Some(item) = seq.next_element::<Spanned<Outline>>()? {
            children.push(Child { key: None, location: item.referenced, outline: item.value });
        }
        Ok(Outline { children })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Outline, A::Error> {
        let mut children = Vec::new();
        while let Some((key, outline)) = map.next_entry::<Spanned<String>, Outline>()? {
            children.push(Child { key: Some(key.value), location: key.referenced, outline });
        }
        Ok(Outline { children })
    }
}
