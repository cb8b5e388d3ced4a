//! From files to objects, reporting every problem at once and at its line.
//!
//! The first pass keeps no positions, only which document each object came from. Files are read a second time,
//! with positions, only if there is something to report.

mod decode;
mod document;
mod locate;
mod yaml;

use std::{collections::HashMap, sync::Arc};

pub use decode::decode;
use serde::{Deserialize, Serialize};
pub use yaml::{parse_documents, parse_manifest};

use self::document::Document;
use crate::{
    Invalid, Problem,
    object::{Key, Object, Objects},
};

pub const MAX_BYTES: usize = 64 << 20;
pub const MAX_OBJECTS: usize = 200_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// Takes UTF-8, or whatever a byte order mark says.
    pub fn from_bytes(name: impl Into<String>, bytes: &[u8]) -> Result<Self, Invalid> {
        let name = name.into();
        match encoding_rs::UTF_8.decode(bytes) {
            (text, _, false) => Ok(Self::new(name, text)),
            _ => Err(Invalid::new(format!("{name} is not UTF-8 text")).hint("save it as UTF-8")),
        }
    }
}

pub fn too_large() -> Invalid {
    Invalid::new(format!("the input is over the limit of {} MiB", MAX_BYTES >> 20))
}

fn too_many() -> Invalid {
    Invalid::new(format!("the input is over the limit of {MAX_OBJECTS} objects"))
}

/// Where an object stood.
#[derive(Debug, Clone, Copy)]
struct Origin {
    source: usize,
    document: usize,
    /// Its index, if the document is a list.
    item: Option<usize>,
}

/// The objects of some files, and what is wrong with those that could not be read.
#[derive(Debug, Default)]
pub struct Bundle {
    pub objects: Objects,
    sources: Vec<Source>,
    origins: HashMap<Key, Origin>,
    unreadable: Vec<(Problem, Option<Origin>)>,
}

impl Bundle {
    pub fn load(sources: Vec<Source>) -> Self {
        let mut bundle = Self::default();
        if sources.iter().map(|source| source.text.len()).sum::<usize>() > MAX_BYTES {
            bundle.unreadable.push((too_large().into(), None));
            return bundle;
        }
        let (mut count, mut weight) = (0, 0);
        for (index, source) in sources.iter().enumerate() {
            let documents = parse_documents::<Document>(source).unwrap_or_else(|problem| {
                bundle.unreadable.push((*problem, None));
                Vec::new()
            });
            for (document, Document { is_list, entries }) in documents.into_iter().enumerate() {
                for (item, entry) in entries.into_iter().enumerate() {
                    (count, weight) = (count + 1, weight + entry.weight);
                    // Aliases can make a file much larger than its bytes.
                    if let Some(limit) = (count > MAX_OBJECTS).then(too_many).or((weight > MAX_BYTES).then(too_large)) {
                        return Self { unreadable: vec![(limit.into(), None)], ..Self::default() };
                    }
                    bundle.add(
                        entry.object,
                        Origin { source: index, document, item: is_list.then_some(item) },
                        &sources,
                    );
                }
            }
        }
        Self { sources, ..bundle }
    }

    fn add(&mut self, decoded: Result<Object, Vec<Problem>>, origin: Origin, sources: &[Source]) {
        let problems = match decoded {
            Err(problems) => problems,
            Ok(object) if object.key.is_builtin() => {
                vec![Invalid::new("built-in objects are read-only").at("metadata.namespace").of(&object.key)]
            }
            Ok(object) => match self.origins.get(&object.key) {
                Some(first) => {
                    let invalid = Invalid::new(format!("defined twice, first in {}", sources[first.source].name));
                    vec![invalid.at("metadata.name").of(&object.key)]
                }
                None => {
                    self.origins.insert(object.key.clone(), origin);
                    self.objects.insert(object.key.clone(), Arc::new(object));
                    return;
                }
            },
        };
        const MOST_REPORTED: usize = 1000;
        let room = MOST_REPORTED.saturating_sub(self.unreadable.len());
        self.unreadable.extend(problems.into_iter().take(room).map(|problem| (problem, Some(origin))));
    }

    /// Whether every document was read.
    pub fn is_whole(&self) -> bool {
        self.unreadable.is_empty()
    }

    /// The bundle's own problems and `more` about its objects, each with its position, errors first.
    pub fn report(&self, more: impl IntoIterator<Item = Problem>) -> Vec<Problem> {
        let more = more.into_iter().map(|problem| {
            let origin = problem.object.as_ref().and_then(|key| self.origins.get(key)).copied();
            (Problem { position: None, ..problem }, origin)
        });
        let mut problems = locate::all(&self.sources, self.unreadable.iter().cloned().chain(more).collect());
        problems.sort_by(|a, b| (a.severity, &a.position).cmp(&(b.severity, &b.position)));
        problems
    }
}
