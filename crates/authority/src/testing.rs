//! An authority for tests, with its ledger and its audit log in memory. It panics where the product would fail.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use keelward_policy::load::{Bundle, Source};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    Actors, Authority, Caller, Cluster, Draft, Error, Operation, Publisher, Records, Result, Settings, Snapshot,
    audit::{AuditSink, Record},
};

/// An audit log that is a list.
#[derive(Default)]
pub struct MemoryAudit {
    records: Mutex<Vec<Record>>,
    is_down: Mutex<bool>,
}

impl MemoryAudit {
    /// Takes the records that were written since this was last called.
    pub fn take(&self) -> Vec<Record> {
        std::mem::take(&mut self.records.lock())
    }

    /// While it is down, records can be queued and none can be made durable.
    pub fn set_down(&self, is_down: bool) {
        *self.is_down.lock() = is_down;
    }
}

#[async_trait]
impl AuditSink for MemoryAudit {
    fn queue(&self, record: Record) -> Result<()> {
        self.records.lock().push(record);
        Ok(())
    }

    async fn write(&self, record: Record) -> Result<()> {
        if *self.is_down.lock() {
            return Err(Error::Unavailable("the audit log is down".into()));
        }
        self.queue(record)
    }
}

/// An authority whose state is always current, with one cluster, `prod`.
pub struct TestAuthority {
    /// What the code under test is given.
    pub authority: Arc<Authority>,
    /// The means of acting as anyone.
    pub actors: Actors,
    /// What was recorded.
    pub audit: Arc<MemoryAudit>,
    publisher: Publisher,
}

impl TestAuthority {
    /// Starts from a policy, written as YAML documents.
    pub fn new(policy: &str) -> Self {
        let audit = Arc::new(MemoryAudit::default());
        let settings = Settings {
            replica: "test".into(),
            public_url: "https://keelward.test".into(),
            user_prefix: "oidc:".into(),
            ..Settings::default()
        };
        #[expect(clippy::disallowed_methods, reason = "each test has an authority of its own")]
        let (publisher, actors) = crate::start(settings, audit.clone());
        publisher.confirm(Instant::now() + Duration::from_secs(365 * 24 * 3600));
        let test = Self { authority: publisher.authority().clone(), actors, audit, publisher };

        let bundle = Bundle::load(vec![Source::new("policy", policy)]);
        assert!(bundle.is_whole(), "{:#?}", bundle.report([]));
        test.overwrite(|records| {
            records.objects = bundle.objects.clone().into();
            let prod = cluster("prod");
            records.clusters.insert(prod.name.clone(), prod);
        });
        assert!(test.state().policy.errors().is_empty(), "{:#?}", test.state().policy.errors());
        test
    }

    /// The current state.
    pub fn state(&self) -> Snapshot {
        Snapshot(self.authority.last_known())
    }

    /// A caller with a credential that never ends.
    pub fn caller(&self, principal: &str) -> Caller {
        caller(principal)
    }

    /// A new operation of a caller.
    pub fn operation(&self, principal: &str) -> Operation {
        Operation::new(&self.authority, self.caller(principal), "test", None)
    }

    /// Commits a draft, as the ledger would.
    pub fn change<T>(&self, operation: &Operation, edit: impl FnOnce(&mut Draft) -> Result<T>) -> Result<T> {
        let mut draft = self.publisher.draft(operation);
        let value = edit(&mut draft)?;
        let commit = draft.finish()?;
        for record in commit.audit {
            self.audit.queue(record)?;
        }
        self.publisher.publish(commit.next);
        Ok(value)
    }

    /// Makes a new revision with no check and no record, to set the scene.
    pub fn overwrite(&self, edit: impl FnOnce(&mut Records)) {
        let state = self.authority.last_known();
        let mut records = state.records.clone();
        edit(&mut records);
        self.publisher.publish(Arc::new(state.followed_by(records, state.revision + 1)));
    }
}

/// A caller with a credential that never ends.
pub fn caller(principal: &str) -> Caller {
    Caller::without_token(Timestamp::UNIX_EPOCH, principal.parse().expect("a principal"), None, "test")
}

/// The record of a cluster that has no labels, and that nothing answers for.
pub fn cluster(name: &str) -> Cluster {
    let (server, uid) = ("https://127.0.0.1:9".into(), format!("uid-of-{name}"));
    Cluster { supplied_at: None, ..Cluster::new(name.parse().expect("a name"), server, uid, Timestamp::UNIX_EPOCH) }
}
