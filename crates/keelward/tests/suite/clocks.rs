//! Replicas whose clocks differ.

use std::sync::Arc;

use keelward_lab::Postgres;

use crate::kit::*;

/// A replica with the database's clock, and one whose clock is off by `offset`.
fn replicas(postgres: &Postgres, offset: &str) -> (Server, Server) {
    let (dir, key) = (Arc::new(tempfile::tempdir().unwrap()), keelward_store::vault::Keyring::generate_key());
    let mut variables = vec![("KEELWARD_DATABASE_URL", postgres.url()), ("KEELWARD_ENCRYPTION_KEY", &key)];
    let right = Server::start_in(dir.clone(), "", &variables);
    let skewed = Run::new("faketime", &format!("-f {offset} env")).ok();
    let settings = skewed.lines().filter_map(|line| line.split_once('='));
    variables.extend(settings.filter(|(name, _)| *name == "LD_PRELOAD" || name.contains("FAKE")));
    (right, Server::start_in(dir, "", &variables))
}

#[test]
fn a_forget_ends_exactly_the_earlier_tokens_whichever_clock_is_ahead() {
    let postgres = Postgres::start();
    let (slow, fast) = replicas(&postgres, "+2s");
    assert!(fast.metric("clock_skew_seconds") > 1.0);
    for (issuing, forgetting) in [(&fast, &slow), (&slow, &fast)] {
        let earlier = forgetting.with_token(&issuing.user("ana@x.example").token);
        earlier.run("whoami").ok();
        forgetting.admin().run("forget ana@x.example").ok();
        let later = forgetting.with_token(&issuing.user("ana@x.example").token);
        assert!(earlier.error_of("{ me { principal } }").contains("revoked"));
        later.run("whoami").ok();
    }
}

#[test]
fn a_replica_with_a_bad_clock_says_so_and_allows_nothing() {
    check_each([("+10s", "10 s ahead of"), ("-10s", "10 s behind")], |(offset, words)| {
        let postgres = Postgres::start();
        let (right, wrong) = replicas(&postgres, offset);
        right.admin().run("get teams").ok();
        wrong.admin().run("get teams").fails(words);
        let readiness = wrong.admin().http("GET /readyz");
        assert!(readiness.status == 503 && readiness.text.contains(words), "{}", readiness.text);
        assert_eq!((right.metric("policy_current"), wrong.metric("policy_current")), (1.0, 0.0));
    });
}
