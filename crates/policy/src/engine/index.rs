//! Bindings by place and subject, packed so that a lookup touches few cache lines.

use std::sync::Arc;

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
    written: Arc<WrittenIndex>,
    /// Every grant, wherever it is. They are few, and are indexed afresh whenever the facts change.
    grants: Bucket,
    /// The place of each grant, in the order of `Policy::bindings`.
    grant_places: Vec<PlaceId>,
    /// The position of the first grant in `Policy::bindings`.
    first_grant: u32,
}

#[derive(Debug)]
struct WrittenIndex {
    /// For each place, its allows and its denies. Offers are left out, so no decision can match one.
    by_place: Vec<[Bucket; 2]>,
    /// For each subject, the positions of the bindings that name it, offers included.
    by_subject: Vec<Vec<u32>>,
    /// When bindings expire and where they are, soonest first.
    expiries: Vec<(Timestamp, PlaceId)>,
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

        let mut expiries: Vec<(Timestamp, PlaceId)> =
            bindings.iter().filter_map(|binding| Some((binding.expires()?, binding.place))).collect();
        expiries.sort_unstable();

        let written = Arc::new(WrittenIndex { by_place, by_subject, expiries });
        Self { written, grants: Bucket::default(), grant_places: Vec::new(), first_grant: bindings.len() as u32 }
    }

    /// The index of the same written bindings, with these grants. Each has terms of its own, and the first one's are
    /// at the position `first_terms`.
    pub fn with_grants(&self, grants: &[Binding], first_terms: u32) -> Self {
        let mut bucket = Bucket::default();
        for (offset, grant) in (0..).zip(grants) {
            for &subject in &grant.subjects {
                bucket.push(Entry { subject, binding: self.first_grant + offset, terms: first_terms + offset });
            }
        }
        bucket.entries.sort_by_key(|entry| entry.subject);

        let grant_places = grants.iter().map(|grant| grant.place).collect();
        Self { written: self.written.clone(), grants: bucket, grant_places, first_grant: self.first_grant }
    }

    /// Visits each entry of one effect that is at one of the places and names one of the actor's subjects.
    pub fn each_entry(&self, places: &[PlaceId], effect: Effect, actor: &Actor, mut visit: impl FnMut(&Entry)) {
        for &place in places {
            let bucket = &self.written.by_place[place as usize][effect as usize];
            for &subject in &actor.subjects {
                for entry in bucket.entries_of(subject) {
                    visit(entry);
                }
            }
        }

        if matches!(effect, Effect::Deny) || self.grant_places.is_empty() {
            return;
        }
        for &subject in &actor.subjects {
            for entry in self.grants.entries_of(subject) {
                if places.contains(&self.grant_places[(entry.binding - self.first_grant) as usize]) {
                    visit(entry);
                }
            }
        }
    }

    /// The positions of the bindings, offers and grants that name a subject.
    pub fn naming(&self, subject: SubjectId) -> impl Iterator<Item = u32> {
        let written = self.written.by_subject.get(subject as usize).into_iter().flatten().copied();
        written.chain(self.grants.entries_of(subject).map(|entry| entry.binding))
    }

    /// When written bindings expire, from the first that does so after `now`.
    pub fn expiries_after(&self, now: Timestamp) -> &[(Timestamp, PlaceId)] {
        let expiries = &self.written.expiries;
        &expiries[expiries.partition_point(|(expiry, _)| *expiry <= now)..]
    }
}
