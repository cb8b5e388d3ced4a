//! Which replica writes to which cluster.
//!
//! Each cluster belongs to one of a fixed number of shards. Every replica works out from the list of live replicas
//! which shards are its own, so a replica that comes or goes moves only its part of them. Replicas of two releases run
//! together in an upgrade, so all of this is a stored format.

use std::{collections::BTreeMap, sync::Arc};

use aws_lc_rs::digest::{SHA256, digest};
use keelward_policy::syntax::Name;

use crate::Tenure;

const SHARD_COUNT: u32 = 64;

/// The shards that one replica holds, by number.
#[derive(Debug, Default)]
pub struct Share(pub BTreeMap<u32, Arc<Tenure>>);

impl Share {
    /// The shards that fall to one of the members: those for which its name hashes highest.
    pub fn due_to(member: &str, members: &[String]) -> Vec<u32> {
        let owner_of = |shard: u32| members.iter().max_by_key(|member| hash(&format!("{shard}/{member}")));
        (0..SHARD_COUNT).filter(|shard| owner_of(*shard).is_some_and(|owner| owner == member)).collect()
    }

    /// The tenure under which this replica writes to a cluster, if the cluster is its own.
    pub fn tenure_for(&self, cluster: &Name) -> Option<&Arc<Tenure>> {
        self.0.get(&(hash(cluster.as_str()) % SHARD_COUNT))
    }
}

fn hash(text: &str) -> u32 {
    let sum = digest(&SHA256, text.as_bytes());
    sum.as_ref()[..4].iter().fold(0, |hash, byte| hash << 8 | u32::from(*byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_divide_all_shards_and_a_newcomer_only_takes() {
        let members: Vec<String> = ["a", "b", "c"].map(String::from).into();
        let mut all = Vec::new();
        for member in &members {
            let own = Share::due_to(member, &members);
            assert!(own.len() >= 10, "{member} has {own:?}");
            all.extend(own);
        }
        all.sort_unstable();
        assert_eq!(all, (0..SHARD_COUNT).collect::<Vec<_>>());

        let before = Share::due_to("a", &members[..2]);
        assert!(Share::due_to("a", &members).iter().all(|shard| before.contains(shard)));
    }

    #[test]
    fn the_hash_is_the_start_of_sha_256() {
        assert_eq!(hash("abc"), 0xba78_16bf);
    }
}
