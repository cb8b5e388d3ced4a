//! Warning a terminal that its shell is about to be closed, while there is still time to ask for more.
use std::future::pending;

use jiff::{SignedDuration, Timestamp};
use keelward_authority::time_until;
use keelward_policy::{Origin, Policy, Request};
use tokio::{sync::watch, time::sleep};

const NOTICE_PERIOD: SignedDuration = SignedDuration::from_mins(5);

/// When the right to a shell runs out, as far as its last decision knew.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Expiry {
    at: Timestamp,
    /// The ID of the request, if the right is a grant.
    grant: Option<String>,
}

impl Expiry {
    /// That of the last of the allows that match a request. There is none if one of them never expires.
    pub fn of(policy: &Policy, request: &Request, now: Timestamp) -> Option<Self> {
        let at = policy.allowed_until(request, now)?;
        let allows = policy.matching_allows(request, now).into_iter().map(|allow| policy.binding(allow));
        let grant = allows.filter(|allow| allow.expires() == Some(at)).find_map(|allow| match &allow.origin {
            Origin::Grant(grant) => Some(grant.id.clone()),
            Origin::Standing | Origin::Offer => None,
        });
        Some(Self { at, grant })
    }

    fn notice(&self) -> String {
        let advice = self.grant.as_ref().map(|id| format!("; for more time: keelward request extend {id}"));
        // It begins a line of its own, wherever the cursor is.
        format!(
            "\r\nkeelward: this shell closes at {:.0}, when your access ends{}",
            self.at,
            advice.unwrap_or_default()
        )
    }
}

/// Gives one notice for each expiry that a shell comes near. An extension makes a new one.
pub(super) struct EndingNotices {
    expiries: watch::Receiver<Option<Expiry>>,
    announced: Option<Expiry>,
}

impl EndingNotices {
    pub fn new(expiries: watch::Receiver<Option<Expiry>>) -> Self {
        Self { expiries, announced: None }
    }

    /// Resolves with the next line for the terminal. Nothing is lost if it is given up on.
    pub async fn next(&mut self) -> String {
        loop {
            let expiry = self.expiries.borrow_and_update().clone();
            match expiry {
                Some(expiry) if self.announced.as_ref() != Some(&expiry) => tokio::select! {
                    () = sleep(time_until(expiry.at - NOTICE_PERIOD)) => return self.announced.insert(expiry).notice(),
                    () = self.wait_for_change() => {}
                },
                _ => self.wait_for_change().await,
            }
        }
    }

    async fn wait_for_change(&mut self) {
        if self.expiries.changed().await.is_err() {
            pending().await
        }
    }
}
