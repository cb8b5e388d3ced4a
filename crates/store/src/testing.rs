//! A ledger for tests, on a new SQLite database. It panics where the product would fail, and needs a runtime with
//! several threads.

use std::sync::Arc;

use keelward_authority::{Actors, Settings};
use keelward_policy::load::{Bundle, Source};
use tempfile::TempDir;

use crate::{database::Database, ledger::Ledger, store::Store, vault::keyring::Keyring};

/// A running ledger.
pub struct TestLedger {
    /// What the code under test is given.
    pub ledger: Arc<Ledger>,
    /// The means of acting as anyone.
    pub actors: Actors,
    /// Holds the database, which is deleted with it.
    pub folder: TempDir,
}

impl TestLedger {
    /// Starts from a policy, written as YAML documents. It must hold no credential.
    pub async fn new(policy: &str) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let keyring = Keyring::parse(&Keyring::generate_key()).expect("a strong key");
        let database = Database::Sqlite(folder.path().join("keelward.db"));
        let mut store = Store::open(database, keyring).await.expect("a new database");
        store.cluster_key(None).await.expect("a cluster key");
        let settings = Settings {
            replica: "test".into(),
            public_url: "https://keelward.test".into(),
            user_prefix: "oidc:".into(),
            ..Settings::default()
        };
        let (ledger, actors) = Ledger::start(store, settings).await.expect("an empty ledger");

        let bundle = Bundle::load(vec![Source::new("policy", policy)]);
        assert!(bundle.is_whole(), "{:#?}", bundle.report([]));
        let operation = actors.policy_follower.operation("test");
        let seeded = ledger.change(&operation, |draft| {
            bundle.objects.values().try_for_each(|object| draft.put_object(object.clone(), Vec::new(), None))
        });
        seeded.await.expect("a policy without errors");
        Self { ledger, actors, folder }
    }
}
