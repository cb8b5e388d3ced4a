//! Counts attempts for each client address.

use std::{
    net::{IpAddr, Ipv6Addr},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use moka::sync::Cache;

const WINDOW: Duration = Duration::from_secs(60);
const MOST_CLIENTS: u64 = 100_000;

/// Allows each client so many attempts in the minute that begins with its first.
pub(crate) struct Limiter {
    allowance: u32,
    counts: Cache<Option<IpAddr>, Arc<AtomicU32>>,
}

impl Limiter {
    pub fn per_minute(allowance: u32) -> Self {
        Self { allowance, counts: Cache::builder().max_capacity(MOST_CLIENTS).time_to_live(WINDOW).build() }
    }

    /// Counts one attempt, and says how far past the allowance it is. Within the allowance, that is 0.
    pub fn count_attempt(&self, client: Option<IpAddr>) -> u32 {
        let count = self.counts.get_with(client.map(network), Arc::default);
        let attempts = count.fetch_add(1, Ordering::Relaxed).saturating_add(1);
        attempts.saturating_sub(self.allowance)
    }

    /// Whether the client's next attempt would be past the allowance.
    pub fn is_used_up(&self, client: Option<IpAddr>) -> bool {
        match self.counts.get(&client.map(network)) {
            Some(count) => count.load(Ordering::Relaxed) >= self.allowance,
            None => false,
        }
    }
}

/// One IPv6 client has a whole /64 to pick from.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use keelward_lab::check_each;

    use super::Limiter;

    #[test]
    fn addresses_of_one_client_share_an_allowance() {
        let cases = [
            ("192.0.2.1", "192.0.2.1", true),
            ("192.0.2.1", "192.0.2.2", false),
            ("192.0.2.1", "::ffff:192.0.2.1", true),
            ("::ffff:192.0.2.1", "::ffff:192.0.2.2", false),
            ("2001:db8:0:1::1", "2001:db8:0:1:ffff::2", true),
            ("2001:db8:0:1::1", "2001:db8:0:2::1", false),
        ];
        check_each(cases, |(first, second, is_shared)| {
            let limiter = Limiter::per_minute(1);
            assert_eq!(limiter.count_attempt(Some(first.parse().unwrap())), 0);

            let second = Some(second.parse().unwrap());
            assert_eq!(limiter.is_used_up(second), is_shared);
            assert_eq!(limiter.count_attempt(second), u32::from(is_shared));
        });
    }
}
