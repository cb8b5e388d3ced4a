//! Every test here runs on SQLite and on PostgreSQL.
#![allow(clippy::unwrap_used)]

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use keelward_lab::Postgres;
use keelward_store::{
    Database, Error, Store,
    audit::{Filter, Outcome, Record, Writer},
    ledger::Commit,
    vault::Keyring,
};
use sqlx::{AnyConnection, AssertSqlSafe, Connection};

struct Db {
    database: Database,
    url: String,
    key: String,
    _keep: Box<dyn std::any::Any>,
}

impl Db {
    fn sqlite() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("a b%3F.db");
        let url = format!("sqlite://{}", path.display()).replace('%', "%25").replace(' ', "%20");
        Self { database: Database::Sqlite(path), url, key: Keyring::generate_key(), _keep: Box::new(dir) }
    }

    fn postgres() -> Self {
        let server = Postgres::start();
        Self {
            database: Database::Postgres(server.url().into()),
            url: server.url().into(),
            key: Keyring::generate_key(),
            _keep: Box::new(server),
        }
    }

    async fn open_with(&self, keys: &str) -> Result<Store, Error> {
        Store::open(self.database.clone(), Keyring::parse(keys)?).await
    }

    async fn open(&self) -> Arc<Store> {
        Arc::new(self.open_with(&self.key).await.unwrap())
    }

    async fn tamper(&self, sql: &str) {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut AnyConnection::connect(&self.url).await.unwrap()).await.unwrap();
    }
}

macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn sqlite() {
                super::$test(super::Db::sqlite()).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$test(super::Db::postgres()).await;
            }
        }
    )+};
}

on_both!(
    the_ledger_keeps_every_revision,
    keys_open_only_their_own_data_and_can_be_replaced,
    leases_and_notes_go_to_one_taker,
    tampering_with_the_audit_log_shows,
    retention_keeps_the_chain_verifiable,
    reads_wait_out_an_audit_outage_and_writes_fail,
    a_backup_restores_into_either_database,
);

fn commit(edits: &[(&str, Option<&str>)]) -> Commit {
    Commit {
        edits: edits.iter().map(|(name, body)| (name.to_string(), body.map(Into::into))).collect(),
        ..Commit::default()
    }
}

fn record(second: i64) -> Record {
    let (principal, action) = (format!("p{}@x", second % 2), "k8s/pods/portForward".into());
    Record {
        time: Timestamp::from_second(second).unwrap(),
        principal,
        action,
        outcome: Outcome::Allowed,
        name: "\0'é".into(),
        ..Record::default()
    }
}

async fn with_records(db: &Db, count: i64) -> Arc<Store> {
    let store = db.open().await;
    assert!(
        store
            .commit(1, &Commit { audit: (1..=count).map(record).collect(), ..commit(&[("a", Some("1"))]) })
            .await
            .unwrap()
    );
    store
}

async fn the_ledger_keeps_every_revision(db: Db) {
    let (store, replica) = tokio::join!(db.open(), db.open());
    assert!(store.commit(1, &commit(&[("a", Some("1")), ("b", Some("1"))])).await.unwrap());
    assert!(!replica.commit(1, &commit(&[("c", Some("lost race"))])).await.unwrap());
    assert!(replica.commit(2, &commit(&[("a", Some("2")), ("b", None)])).await.unwrap());
    assert_eq!(store.revision().await.unwrap(), 2);
    assert_eq!(store.edits(0, 1).await.unwrap(), commit(&[("a", Some("1")), ("b", Some("1"))]).edits);
    assert_eq!(store.edits(0, 2).await.unwrap(), commit(&[("a", Some("2"))]).edits);
    assert_eq!(store.edits(1, 2).await.unwrap(), commit(&[("a", None), ("b", None), ("a", Some("2"))]).edits);

    db.tamper("INSERT INTO formats VALUES (2)").await;
    assert!(matches!(db.open_with(&db.key).await, Err(Error::TooNew { found: 2, known: 1 })));
}

async fn keys_open_only_their_own_data_and_can_be_replaced(db: Db) {
    let (store, new, own) =
        (db.open().await, Keyring::generate_key(), Keyring::parse(&Keyring::generate_key()).unwrap());
    store.put_secret("a", &"one").await.unwrap();
    store.cluster_key(None).await.unwrap();
    let credential = store.seal_for_gateway("prod", &"token").await.unwrap();
    assert!(matches!(db.open_with(&new).await, Err(Error::WrongKey(_))));

    let gateway = store.cluster_key(Some(&own)).await.unwrap();
    assert_eq!(gateway.open::<String>("prod", &credential).unwrap(), "token");
    assert!(gateway.open::<String>("dev", &credential).is_err(), "bound to its row");
    assert!(matches!(store.cluster_key(None).await, Err(Error::WrongKey(_))), "the API's key no longer opens it");

    assert!(db.open_with(&format!("{new}\r\n{}\r\n", db.key)).await.unwrap().reseal().await.unwrap() > 1);
    let store = db.open_with(&new).await.unwrap();
    assert_eq!(store.secret::<String>("a").await.unwrap().unwrap(), "one");
    assert!(db.open_with(&db.key).await.is_err());
    db.tamper("UPDATE secrets SET name = 'b' WHERE name = 'a'").await;
    assert!(store.secret::<String>("b").await.is_err(), "bound to its row");
}

#[test]
fn weak_keys_are_refused() {
    for key in [
        "",
        "changeme",
        &"a".repeat(64),
        &"changeme".repeat(5),
        &"q8Zr2LmX0pTy".repeat(3),
        "please-Change-Me-before-going-to-production",
    ] {
        assert!(matches!(Keyring::parse(key), Err(Error::WeakKey)), "{key}");
    }
    assert!((0..1000).all(|_| Keyring::parse(&Keyring::generate_key()).is_ok()));
}

async fn leases_and_notes_go_to_one_taker(db: Db) {
    let (store, long) = (db.open().await, Duration::from_secs(600));
    assert!(store.lease("job", "a", long).await.unwrap());
    assert!(!store.lease("job", "b", long).await.unwrap());
    assert!(store.lease("job", "a", Duration::ZERO).await.unwrap());
    assert!(store.lease("job", "b", long).await.unwrap());

    store.put_note("codes/x", &1, long).await.unwrap();
    store.put_note("codes/old", &2, Duration::ZERO).await.unwrap();
    assert_eq!(store.notes_in::<i32>("codes").await.unwrap(), [1]);
    let (first, second) = tokio::join!(store.take_note::<i32>("codes/x"), store.take_note::<i32>("codes/x"));
    assert_eq!(first.unwrap().xor(second.unwrap()), Some(1));
}

async fn tampering_with_the_audit_log_shows(db: Db) {
    let store = with_records(&db, 40).await;
    let whole = store.verify_audit(None).await.unwrap();
    assert_eq!((whole.records, whole.faults.len()), (40, 0));
    db.tamper("CREATE TABLE copy AS SELECT * FROM audit; CREATE TABLE copy_ends AS SELECT * FROM audit_ends").await;
    let put_back = "DELETE FROM audit; INSERT INTO audit SELECT * FROM copy; DELETE FROM audit_ends; INSERT INTO audit_ends SELECT * FROM copy_ends";
    for (sql, fault) in [
        ("UPDATE audit SET body = replace(body, 'allowed', 'refused') WHERE id = 7", "record 7 was changed or moved"),
        ("UPDATE audit SET principal = 'other@x' WHERE id = 8", "record 8 was changed or moved"),
        ("DELETE FROM audit WHERE id = 9", "records 9 to 9 were removed"),
        ("DELETE FROM audit WHERE id < 4", "records 1 to 3 were removed"),
        ("DELETE FROM audit WHERE id > 38", "the log ends at record 38, and should end at 40"),
        (
            "UPDATE audit SET id = -id WHERE id IN (5, 6); UPDATE audit SET id = 11 + id WHERE id < 0",
            "record 5 was changed or moved",
        ),
        ("DELETE FROM audit; DELETE FROM audit_ends", "the signed ends of the chain were altered"),
    ] {
        db.tamper(sql).await;
        assert_eq!(db.open().await.verify_audit(None).await.unwrap().faults[0], fault);
        db.tamper(put_back).await;
    }

    let more = || Commit { audit: vec![record(41)], ..Commit::default() };
    store.commit(2, &more()).await.unwrap();
    let later = store.verify_audit(Some(&whole.head)).await.unwrap();
    assert_eq!(later.faults, [""; 0]);
    db.tamper(put_back).await;
    assert_eq!(
        store.verify_audit(Some(&later.head)).await.unwrap().faults,
        ["the chain does not pass through the kept head 41"]
    );

    db.tamper("DELETE FROM audit WHERE id = 40; UPDATE audit_ends SET body = replace(body, '\"id\":40', '\"id\":39')")
        .await;
    store.commit(3, &more()).await.unwrap();
    assert_eq!(
        store.verify_audit(None).await.unwrap().faults,
        ["record 40 was changed or moved"],
        "writing on must not hide it"
    );
}

async fn retention_keeps_the_chain_verifiable(db: Db) {
    let store = with_records(&db, 40).await;
    assert_eq!(store.trim_audit(Timestamp::from_second(31).unwrap()).await.unwrap(), 30);
    let rest = store.verify_audit(None).await.unwrap();
    assert_eq!((rest.records, rest.faults.len()), (10, 0));

    let ids =
        async |filter: Filter| store.audit(&filter, 2).await.unwrap().iter().map(|entry| entry.id).collect::<Vec<_>>();
    assert_eq!(ids(Filter::default()).await, [39, 40]);
    assert_eq!(
        ids(Filter {
            after: Some(0),
            principal: Some("p0@x".into()),
            action: Some("K8S/*/portforward".into()),
            ..Filter::default()
        })
        .await,
        [32, 34]
    );
    assert_eq!(
        ids(Filter {
            until: Timestamp::from_second(35).ok(),
            since: Timestamp::from_second(34).ok(),
            ..Filter::default()
        })
        .await,
        [34]
    );
    assert_eq!(ids(Filter { action: Some("k8s/%".into()), ..Filter::default() }).await, [0; 0]);
    assert_eq!(ids(Filter { outcome: Some(Outcome::Refused), ..Filter::default() }).await, [0; 0]);
}

async fn reads_wait_out_an_audit_outage_and_writes_fail(db: Db) {
    let store = db.open().await;
    let writer = Arc::new(Writer::new(store.clone()));
    let running = writer.clone();
    tokio::spawn(async move { running.run().await });
    db.tamper("ALTER TABLE audit RENAME TO away").await;
    writer.queue(record(1)).unwrap();
    assert!(matches!(writer.write(record(2)).await, Err(Error::AuditUnavailable)));
    assert!(store.commit(1, &Commit { audit: vec![record(3)], ..commit(&[("a", Some("1"))]) }).await.is_err());
    db.tamper("ALTER TABLE away RENAME TO audit").await;
    writer.write(record(4)).await.unwrap();
    let kept: Vec<_> =
        store.audit(&Filter::default(), 10).await.unwrap().into_iter().map(|entry| entry.record).collect();
    assert_eq!(kept, [record(1), record(4)]);
    assert_eq!(store.revision().await.unwrap(), 0);
}

async fn a_backup_restores_into_either_database(db: Db) {
    let store = with_records(&db, 20).await;
    store.commit(2, &commit(&[("a", Some("2"))])).await.unwrap();
    let mut backup = Vec::new();
    store.back_up(&mut backup).await.unwrap();
    assert!(Store::restore(&db.database, &backup[..]).await.unwrap_err().to_string().contains("in use"));
    for target in [Db::sqlite(), Db::postgres()] {
        let cut = backup[..backup.len() - 1].iter().rposition(|byte| *byte == b'\n').unwrap();
        assert!(Store::restore(&target.database, &backup[..cut]).await.unwrap_err().to_string().contains("incomplete"));
        Store::restore(&target.database, &backup[..]).await.unwrap();
        let restored = target.open_with(&db.key).await.unwrap();
        let verified = restored.verify_audit(None).await.unwrap();
        assert_eq!((verified.records, verified.faults.len()), (20, 0));
        assert_eq!(restored.edits(0, 1).await.unwrap(), store.edits(0, 1).await.unwrap());
    }
}
