//! Bindings by place and subject, packed so that a lookup touches few cache lines.

use jiff::Timestamp;

use super::{
    Binding,
    directory::{Actor, SubjectId},
    hierarchy::PlaceId,
};

/// A binding and its terms. Most bindings share their terms, so a decision never reads the binding itself.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    pub subject: SubjectId,
    pub binding: u32,
    pub terms: u32,
}

/// The allows, or the denies, of one place.
#[derive(Debug, Clone, Default)]
struct Shelf {
    /// A bit for each subject present, modulo its width. Most lookups end here.
    present: [u64; 16],
    /// Sorted by subject.
    entries: Vec<Entry>,
}

impl Shelf {
    fn bit(subject: SubjectId) -> (usize, u64) {
        ((subject as usize / 64) % 16, 1 << (subject % 64))
    }

    fn under(&self, subject: SubjectId) -> impl Iterator<Item = &Entry> {
        let (word, bit) = Self::bit(subject);
        let entries = if self.present[word] & bit == 0 { &[] } else { &self.entries[..] };
        let start = entries.partition_point(|entry| entry.subject < subject);
        entries[start..].iter().take_while(move |entry| entry.subject == subject)
    }
}

#[derive(Debug)]
pub(super) struct Index {
    /// For each place, its allows and its denies.
    shelves: Vec<[Shelf; 2]>,
    /// Offers too.
    by_subject: Vec<Vec<u32>>,
    pub expiries: Vec<Timestamp>,
}

impl Index {
    /// `terms` holds the index of each binding's terms.
    pub fn new(bindings: &[Binding], terms: &[u32], places: usize, subjects: usize) -> Self {
        let mut index = Self {
            shelves: vec![Default::default(); places],
            by_subject: vec![Vec::new(); subjects],
            expiries: bindings.iter().filter_map(Binding::expires).collect(),
        };
        for ((id, binding), &terms) in (0..).zip(bindings).zip(terms) {
            for &subject in &binding.subjects {
                index.by_subject[subject as usize].push(id);
                if !binding.is_offer() {
                    let shelf = &mut index.shelves[binding.place as usize][usize::from(binding.is_deny())];
                    let (word, bit) = Shelf::bit(subject);
                    shelf.present[word] |= bit;
                    shelf.entries.push(Entry { subject, binding: id, terms });
                }
            }
        }
        index.shelves.iter_mut().flatten().for_each(|shelf| shelf.entries.sort_by_key(|entry| entry.subject));
        index.expiries.sort_unstable();
        index
    }

    pub fn each(&self, places: &[PlaceId], deny: bool, actor: &Actor, mut visit: impl FnMut(&Entry)) {
        for place in places {
            let shelf = &self.shelves[*place as usize][usize::from(deny)];
            actor.subjects.iter().for_each(|subject| shelf.under(*subject).for_each(&mut visit));
        }
    }

    pub fn naming(&self, subject: SubjectId) -> &[u32] {
        &self.by_subject[subject as usize]
    }
}
