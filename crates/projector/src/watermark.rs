//! How a revision that concerns no cluster is known to be enforced, without a word from any of them.

use std::collections::BTreeSet;

use keelward_policy::syntax::Name;
use serde::{Deserialize, Serialize};

use crate::status::{Health, Status};

/// One replica's word that the statuses which it has published hold for a later revision too. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Watermark {
    /// The revision that it speaks of.
    pub revision: i64,
    /// It vouches only for what was published under these tenures.
    pub terms: BTreeSet<String>,
    /// The clusters that have yet to report on a change.
    pub behind: BTreeSet<Name>,
}

impl Watermark {
    /// Brings a cluster's status up to this revision, if it vouches for it. The status must have been read after the
    /// watermark: an older one may be of the time before a change that the cluster has since reported on.
    pub fn advance(&self, cluster: &Name, status: &mut Status) {
        if status.planned >= self.revision || !self.terms.contains(&status.term) || self.behind.contains(cluster) {
            return;
        }
        let is_settled = status.remaining == 0 && !status.is_blocked && status.health != Health::Syncing;
        if is_settled && status.synced == status.planned {
            status.synced = self.revision;
        }
        status.planned = self.revision;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advanced(cluster: &str, status: Status) -> (i64, i64) {
        let watermark =
            Watermark { revision: 9, terms: ["ours".into()].into(), behind: ["late".parse().unwrap()].into() };
        let mut status = status;
        watermark.advance(&cluster.parse().unwrap(), &mut status);
        (status.planned, status.synced)
    }

    #[test]
    fn only_a_status_that_is_vouched_for_advances_and_only_a_settled_one_counts_as_synced() {
        let in_sync =
            Status { health: Health::InSync, planned: 5, synced: 5, term: "ours".into(), ..Status::default() };
        assert_eq!(advanced("prod", in_sync.clone()), (9, 9));
        assert_eq!(advanced("late", in_sync.clone()), (5, 5));
        assert_eq!(advanced("prod", Status { term: "theirs".into(), ..in_sync.clone() }), (5, 5));
        assert_eq!(advanced("prod", Status { planned: 11, synced: 11, ..in_sync.clone() }), (11, 11));
        assert_eq!(advanced("prod", Status { synced: 4, ..in_sync.clone() }), (9, 4));
        assert_eq!(advanced("prod", Status { remaining: 1, ..in_sync.clone() }), (9, 5));
        assert_eq!(advanced("prod", Status { is_blocked: true, ..in_sync.clone() }), (9, 5));
        assert_eq!(advanced("prod", Status { health: Health::Syncing, ..in_sync }), (9, 5));
    }
}
