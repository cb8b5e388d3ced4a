//! Asking providers about people who do nothing. Otherwise someone who has left would hold their rights, on paper, until
//! they next tried to use them.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use keelward_authority::{Error, Person, Result, State};
use keelward_policy::syntax::{Name, Principal};
use keelward_store::Lease;
use tokio::time::sleep;

use crate::{accounts::Occasion, identity::Identity};

/// An idle person is asked about once in this many of their provider's `refreshInterval`s. By default that is hourly.
const INTERVALS_BETWEEN_CHECKS: i32 = 12;
/// Keeps to well under the rate limits of providers.
const PAUSE_BETWEEN_PEOPLE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE_BETWEEN_ROUNDS: Duration = Duration::from_secs(60);
const PAUSE_WITHOUT_PROVIDERS: Duration = Duration::from_secs(1);

impl Identity {
    /// Checks on idle people whenever this replica holds the lease. It never returns.
    pub async fn check_idle_people(self: Arc<Self>) {
        let check_regularly = || async {
            let mut last_asked = HashMap::new();
            loop {
                let state = self.authority().last_known();
                let intervals = state.records.providers().filter_map(|(_, provider)| provider.sign_in.as_ref());
                let shortest = intervals.map(|sign_in| sign_in.refresh_interval().unsigned()).min();
                drop(state);
                let Some(shortest) = shortest else {
                    sleep(PAUSE_WITHOUT_PROVIDERS).await;
                    continue;
                };
                if let Err(error) = self.check_those_due(&mut last_asked).await {
                    tracing::warn!(%error, "cannot check on idle people");
                }
                sleep(shortest.min(LONGEST_PAUSE_BETWEEN_ROUNDS)).await;
            }
        };
        self.ledger.lead(Lease::idle_checks(), check_regularly).await
    }

    /// `last_asked` keeps someone about whom no answer can be had from being asked about in every round.
    async fn check_those_due(self: &Arc<Self>, last_asked: &mut HashMap<Principal, Timestamp>) -> Result<()> {
        let last_answers = self.last_confirmations().await?;
        let state = self.authority().state()?;
        let now = Timestamp::now();
        let mut due = Vec::new();
        for (who, person) in &state.records.people {
            let last = last_answers.get(who.as_str()).max(last_asked.get(who));
            if let Some((provider, interval)) = check_interval(&state, person)
                && last.is_none_or(|last| *last + interval <= now)
            {
                due.push((last.copied(), who.clone(), provider.clone()));
            }
        }
        drop(state);
        // Those about whom asking keeps failing go to the back, and so hold up nobody for good.
        due.sort();

        let mut silent_providers = BTreeSet::new();
        for (_, who, provider) in due {
            if silent_providers.contains(&provider) {
                continue;
            }
            let outcome = self.ask_provider_in_own_task(&who, Occasion::IdleCheck).await;
            if let Err(error @ Error::Unavailable(_)) = outcome {
                tracing::warn!(%provider, %error, "cannot ask about an idle person");
                silent_providers.insert(provider);
            }
            last_asked.insert(who, Timestamp::now());
            sleep(PAUSE_BETWEEN_PEOPLE).await;
        }
        Ok(())
    }
}

/// Whom to ask about someone, and how often. That goes for those whom SCIM has made too: Okta sends nothing when it
/// suspends someone.
fn check_interval<'a>(state: &State, person: &'a Person) -> Option<(&'a Name, SignedDuration)> {
    let account = person.account.as_ref().filter(|account| !account.disowned)?;
    let sign_in = state.records.provider(&account.provider)?.sign_in.as_ref()?;
    if person.provisioning.as_ref().is_some_and(|provisioning| !provisioning.is_active) {
        return None;
    }
    Some((&account.provider, sign_in.refresh_interval().signed() * INTERVALS_BETWEEN_CHECKS))
}
