//! Bindings by place and subject, packed so that a lookup touches few cache lines.

use jiff::Timestamp;

use super::{
    binding::Binding,
    directory::{Actor, SubjectId},
    hierarchy::PlaceId,
};

/// Whether a binding allows or denies. The two are indexed apart, and each value is a position in `Index::by_place`.
#[derive(Debug, Clone, Copy)]
pub(super) enum Effect {
    Allow = 0,
    Deny = 1,
}

/// One subject of one binding. Most bindings share their terms, so a decision reads those and never the binding itself.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    pub subject: SubjectId,
    /// A position in `Policy::bindings`.
    pub binding: u32,
    /// A position in `Policy::terms`.
    pub terms: u32,
}

const FILTER_WORDS: usize = 16;

/// The allows, or the denies, of one place.
#[derive(Debug, Clone, Default)]
struct Bucket {
    /// A bit for each subject that has an entry. Subjects can share a bit, so a set bit proves nothing, but a clear bit
    /// proves that there is no entry. Most lookups end here.
    filter: [u64; FILTER_WORDS],
    /// Sorted by subject, once the index is built.
    entries: Vec<Entry>,
}

impl Bucket {
    /// Which word of the filter has the subject's bit.
    fn word(subject: SubjectId) -> usize {
        (subject as usize / 64) % FILTER_WORDS
    }

    /// The subject's bit within that word.
    fn mask(subject: SubjectId) -> u64 {
        1 << (subject % 64)
    }

    fn push(&mut self, entry: Entry) {
        self.filter[Self::word(entry.subject)] |= Self::mask(entry.subject);
        self.entries.push(entry);
    }

    fn entries_of(&self, subject: SubjectId) -> impl Iterator<Item = &Entry> {
        let is_absent = (self.filter[Self::word(subject)] & Self::mask(subject)) == 0;
        let entries: &[Entry] = if is_absent { &[] } else { &self.entries };

        let start = entries.partition_point(|entry| entry.subject < subject);
        entries[start..].iter().take_while(move |entry| entry.subject == subject)
    }
}

#[derive(Debug)]
pub(super) struct Index {
    /// For each place, its allows and its denies. Offers are left out, so no decision can match one.
    by_place: Vec<[Bucket; 2]>,
    /// For each subject, the positions of the bindings that name it, offers included.
    by_subject: Vec<Vec<u32>>,
    /// When bindings expire, soonest first.
    expiries: Vec<Timestamp>,
}

impl Index {
    /// `terms_of` has, for each of the bindings, the position of its terms in `Policy::terms`.
    pub fn new(bindings: &[Binding], terms_of: &[u32], place_count: usize, subject_count: usize) -> Self {
        let mut by_place: Vec<[Bucket; 2]> = vec![Default::default(); place_count];
        let mut by_subject: Vec<Vec<u32>> = vec![Vec::new(); subject_count];

        for (position, (binding, &terms)) in bindings.iter().zip(terms_of).enumerate() {
            let position = position as u32;
            let effect = if binding.is_deny() { Effect::Deny } else { Effect::Allow };
            for &subject in &binding.subjects {
                by_subject[subject as usize].push(position);
                if !binding.is_offer() {
                    let bucket = &mut by_place[binding.place as usize][effect as usize];
                    bucket.push(Entry { subject, binding: position, terms });
                }
            }
        }
        for bucket in by_place.iter_mut().flatten() {
            bucket.entries.sort_by_key(|entry| entry.subject);
        }

        let mut expiries: Vec<Timestamp> = bindings.iter().filter_map(Binding::expires).collect();
        expiries.sort_unstable();

        Self { by_place, by_subject, expiries }
    }

    /// Visits each entry of one effect that is at one of the places and names one of the actor's subjects.
    pub fn each_entry(&self, places: &[PlaceId], effect: Effect, actor: &Actor, mut visit: impl FnMut(&Entry)) {
        for &place in places {
            let bucket = &self.by_place[place as usize][effect as usize];
            for &subject in &actor.subjects {
                for entry in bucket.entries_of(subject) {
                    visit(entry);
                }
            }
        }
    }

    /// The positions of the bindings and offers that name a subject.
    pub fn naming(&self, subject: SubjectId) -> &[u32] {
        &self.by_subject[subject as usize]
    }

    /// The first moment after `now` at which a binding expires.
    pub fn next_expiry(&self, now: Timestamp) -> Option<Timestamp> {
        self.expiries.iter().copied().find(|expiry| *expiry > now)
    }
}
