//! Searching the audit log.

use keelward_authority::audit::Record;
use sqlx::{AssertSqlSafe, Row};

use super::fixtures::{TestDatabase, at_second, audit_permit, on_both_databases, record};
use crate::{audit::Filter, store::Store};

on_both_databases!(a_name_matches_only_itself, a_search_crosses_windows_both_ways, each_filter_has_its_index);

async fn ids(store: &Store, filter: Filter, limit: usize) -> (Vec<i64>, i64) {
    let found = store.audit(&audit_permit(), &filter, limit).await.unwrap();
    (found.entries.iter().map(|entry| entry.id).collect(), found.searched_to)
}

async fn a_name_matches_only_itself(db: TestDatabase) {
    let store = db.open().await;
    let long = "x".repeat(300);
    let names =
        ["web", "Web", "we\"b", "we\"c", "we\\", "a\0b", "é'; --", r#"","name":"web"#, &long, &format!("{long}y")];
    for name in names {
        let in_name = Record { name: name.into(), ..record(1) };
        let in_namespace = Record { namespace: name.into(), name: String::new(), reason: name.into(), ..record(1) };
        store.append_audit(&[&in_name, &in_namespace]).await.unwrap();
    }
    for (id, name) in (1..).step_by(2).zip(names) {
        assert_eq!(ids(&store, Filter { name: Some(name.into()), ..Filter::default() }, 1).await.0, [id], "{name}");
        let in_namespace = Filter { namespace: Some(name.into()), after: Some(0), ..Filter::default() };
        assert_eq!(ids(&store, in_namespace, 5).await.0, [id + 1], "{name}");
    }
}

async fn a_search_crosses_windows_both_ways(db: TestDatabase) {
    let store = db.open_with_audit_records(6).await;
    db.tamper("UPDATE audit SET id = id * 70000").await;
    let even = |after| Filter { principal: Some("p0@x".into()), after, ..Filter::default() };
    assert_eq!(ids(&store, even(None), 2).await, (vec![280_000, 420_000], 420_000));
    assert_eq!(ids(&store, even(Some(0)), 2).await, (vec![140_000, 280_000], 280_000));
    assert_eq!(ids(&store, even(Some(280_000)), 2).await, (vec![420_000], 420_000));
    assert_eq!(ids(&store, even(Some(420_000)), 2).await, (vec![], 420_000));
    for after in [None, Some(0)] {
        let in_time = Filter { since: Some(at_second(3)), until: Some(at_second(5)), after, ..Filter::default() };
        assert_eq!(ids(&store, in_time, 9).await.0, [210_000, 280_000]);
    }
}

async fn each_filter_has_its_index(db: TestDatabase) {
    let store = db.open().await;
    let records: Vec<Record> = (0..3000)
        .map(|n| {
            let text = format!("v{}", n % 500);
            Record { principal: text.clone(), cluster: text.clone(), namespace: text.clone(), name: text, ..record(n) }
        })
        .collect();
    store.append_audit(&records.iter().collect::<Vec<_>>()).await.unwrap();
    if db.database.is_postgres() {
        db.tamper("ANALYZE").await;
    }

    let value = || Some("v7".to_owned());
    for (index, filter) in [
        ("audit_principal", Filter { principal: value(), ..Filter::default() }),
        ("audit_cluster", Filter { cluster: value(), ..Filter::default() }),
        ("audit_namespace", Filter { namespace: value(), ..Filter::default() }),
        ("audit_name", Filter { name: value(), ..Filter::default() }),
    ] {
        let (sql, texts) = filter.statement(&db.database, &(1..=3000), 100);
        let (explain, column) = if db.database.is_postgres() { ("EXPLAIN", 0) } else { ("EXPLAIN QUERY PLAN", 3) };
        let select = sqlx::query(AssertSqlSafe(format!("{explain} {sql}"))).bind(&texts[0]);
        let rows = select.fetch_all(&mut db.connect().await).await.unwrap();
        let plan: Vec<String> = rows.iter().map(|row| row.get(column)).collect();
        assert!(plan.iter().any(|line| line.contains(&format!("{index} "))), "{plan:#?}");
    }
}
