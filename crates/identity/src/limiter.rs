//! Counts attempts per client address.

use std::{
    net::{IpAddr, Ipv6Addr},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use moka::sync::Cache;

pub(crate) struct Limiter {
    allowance: u32,
    counts: Cache<Option<IpAddr>, Arc<AtomicU32>>,
}

/// One IPv6 client has a whole /64 to pick from.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

impl Limiter {
    pub fn per_minute(allowance: u32) -> Self {
        Self { allowance, counts: Cache::builder().max_capacity(100_000).time_to_live(Duration::from_secs(60)).build() }
    }

    /// Counts one attempt, and says how far past the allowance it is.
    pub fn excess(&self, client: Option<IpAddr>) -> u32 {
        let count = self.counts.get_with(client.map(network), Arc::default).fetch_add(1, Ordering::Relaxed);
        count.saturating_add(1).saturating_sub(self.allowance)
    }

    pub fn is_spent(&self, client: Option<IpAddr>) -> bool {
        self.counts.get(&client.map(network)).is_some_and(|count| count.load(Ordering::Relaxed) >= self.allowance)
    }
}
