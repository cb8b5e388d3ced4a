//! What sqlx is told of a PostgreSQL URL. Nothing here connects.

use keelward_lab::check_each;

use crate::postgres_url::as_libpq_reads_it;

const SERVER: &str = "postgres://127.0.0.1/keelward";

#[test]
fn a_root_certificate_is_checked_against_wherever_tls_is_required() {
    // Each case gives a mode and a root certificate, so the environment has no say.
    let cases = [
        ("sslmode=require&sslrootcert=ca", "&sslmode=verify-ca&sslrootcert=ca"),
        ("ssl-mode=REQUIRE&ssl-ca=ca", "&sslmode=verify-ca&sslrootcert=ca"),
        ("ssl=true&sslrootcert=ca", "&sslmode=require&sslmode=verify-ca&sslrootcert=ca"),
        ("sslmode=verify-full&sslrootcert=ca", "&sslmode=verify-full&sslrootcert=ca"),
        ("sslmode=require&sslmode=disable&sslrootcert=ca", ""),
    ];
    check_each(cases, |(given, added)| {
        let url = format!("{SERVER}?{given}");
        assert_eq!(as_libpq_reads_it(&url).unwrap(), format!("{url}{added}"));
    });
}

#[test]
fn a_check_that_sqlx_would_skip_is_refused() {
    let refusal = as_libpq_reads_it(&format!("{SERVER}?sslcrl=revoked")).unwrap_err();
    assert_eq!(refusal.to_string(), r#"the database URL has the TLS parameter "sslcrl", which Keelward lacks"#);
    assert!(as_libpq_reads_it(&format!("{SERVER}?sslsni=1")).is_ok());
}
