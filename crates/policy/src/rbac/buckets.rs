//! How a large team is bound when not all of its members get the same.
//!
//! A small team is then listed by name. For thousands of people that would put megabytes into every namespace, for one
//! lock. So each member of a large team is also in three nested buckets, chosen by a digest of their ID, and their
//! tokens carry those as groups: `team:eng#a`, `team:eng#a7` and `team:eng#a7f`. A bucket whose members all get the
//! same is bound as one group. Only the few who share the smallest bucket with an exception are listed by name.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{
    model::Subject,
    names::{BUCKET_DEPTH, bucket_name, team_group, user},
};
use crate::syntax::Principal;

/// A mixed bucket with no more members than this is listed by name, which is no longer than its 16 parts would be.
const MOST_LISTED_BY_NAME: usize = 16;
/// Keeps a binding under 40 kB, at 150 bytes for a subject.
const MOST_SUBJECTS_IN_A_BINDING: usize = 256;

/// Someone who could present a large team's groups.
pub(super) struct Presenter<'a> {
    pub principal: &'a Principal,
    pub digits: &'a str,
    /// A number for the share that they get, or `None` if they must get nothing.
    pub share: Option<usize>,
}

/// The subjects of one binding object.
pub(super) struct Part {
    pub share: usize,
    /// The bucket that all of its subjects lie in. It is empty for the whole team.
    pub digits: String,
    pub subjects: Vec<Subject>,
}

/// A large team whose members get different shares.
pub(super) struct Split<'a> {
    pub team: &'a str,
    pub user_prefix: &'a str,
    /// For an implicit team, what a stranger gets. They could be in any bucket.
    pub strangers: Option<Option<usize>>,
}

/// A subject, with the bucket that it stands for or lies in.
type Placed<'a> = (&'a str, Subject);

impl Split<'_> {
    /// The bindings that give each presenter their share and no more. `presenters` are sorted by their digits.
    pub fn parts(&self, presenters: &[Presenter]) -> Vec<Part> {
        let mut by_share: BTreeMap<usize, Vec<Placed>> = BTreeMap::new();
        self.cover_inner_buckets(presenters, 0, &mut by_share);

        let mut parts = Vec::new();
        for (share, subjects) in by_share {
            pack(share, &subjects, 0, &mut parts);
        }
        parts
    }

    /// Covers each bucket that lies directly inside the one whose name has `depth` digits.
    fn cover_inner_buckets<'p>(
        &self,
        presenters: &[Presenter<'p>],
        depth: usize,
        by_share: &mut BTreeMap<usize, Vec<Placed<'p>>>,
    ) {
        for bucket in presenters.chunk_by(|a, b| a.digits[..=depth] == b.digits[..=depth]) {
            let digits = &bucket[0].digits[..=depth];
            let mut shares = bucket.iter().map(|presenter| presenter.share).chain(self.strangers);

            match shares.all_equal_value() {
                Ok(Some(share)) => {
                    by_share.entry(share).or_default().push((digits, team_group(&bucket_name(self.team, digits))));
                }
                Ok(None) => {}
                Err(_) if bucket.len() > MOST_LISTED_BY_NAME && digits.len() < BUCKET_DEPTH => {
                    self.cover_inner_buckets(bucket, depth + 1, by_share);
                }
                Err(_) => {
                    for presenter in bucket {
                        if let Some(share) = presenter.share {
                            let named = user(self.user_prefix, presenter.principal);
                            by_share.entry(share).or_default().push((presenter.digits, named));
                        }
                    }
                }
            }
        }
    }
}

/// Puts subjects into as few bindings as are small enough. They are divided by bucket and not by count, so that one
/// more lock changes one binding and does not shift subjects along all of them.
fn pack(share: usize, subjects: &[Placed], depth: usize, parts: &mut Vec<Part>) {
    if subjects.len() <= MOST_SUBJECTS_IN_A_BINDING || depth == BUCKET_DEPTH {
        let digits = subjects[0].0[..depth].to_owned();
        parts.push(Part { share, digits, subjects: subjects.iter().map(|(_, subject)| subject.clone()).collect() });
        return;
    }
    // Several subjects lie in this bucket, so none stands for all of it, and each has a further digit.
    for bucket in subjects.chunk_by(|(a, _), (b, _)| a[..=depth] == b[..=depth]) {
        pack(share, bucket, depth + 1, parts);
    }
}
