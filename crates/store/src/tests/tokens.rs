//! Keeping tokens.

use jiff::{SignedDuration, Timestamp};
use keelward_authority::{
    actions::IssueToken,
    token::{Purpose, Token},
};
use keelward_policy::syntax::Principal;

use super::fixtures::{ADMIN, TestDatabase, authority, on_both_databases};
use crate::error::Error;

const HOLDER: &str = "ben@acme.example";
const SECRET: &str = "the secret";

on_both_databases!(a_token_is_kept_only_for_the_holder_and_the_purpose_of_the_permit);

fn token(principal: &str, purpose: Purpose) -> Token {
    let now = Timestamp::now();
    Token {
        id: "one".into(),
        principal: principal.into(),
        purpose,
        parent: None,
        description: String::new(),
        issued_by: HOLDER.into(),
        issued_at: now,
        generation: None,
        sign_in: None,
        expires_at: now + SignedDuration::from_hours(1),
    }
}

async fn a_token_is_kept_only_for_the_holder_and_the_purpose_of_the_permit(db: TestDatabase) {
    let store = db.open().await;
    let authority = authority();
    let authenticator = &authority.actors.authenticator;
    let holder: Principal = HOLDER.parse().unwrap();
    let decision = IssueToken::for_api(&authority.operation(HOLDER), &authority.state(), &holder, None).unwrap();
    let permit = decision.record().await.unwrap();

    for uncovered in
        [token(ADMIN, Purpose::Api), token(HOLDER, Purpose::Refresh), token(HOLDER, Purpose::Guard("prod".into()))]
    {
        let inserted = store.insert_token(&permit, &uncovered, SECRET).await;
        assert!(matches!(inserted, Err(Error::NotCovered(_))), "{uncovered:?}");
        assert!(store.token_by_secret(authenticator, SECRET).await.unwrap().is_none(), "{uncovered:?}");
    }

    store.insert_token(&permit, &token(HOLDER, Purpose::Api), SECRET).await.unwrap();
    assert_eq!(store.token_by_secret(authenticator, SECRET).await.unwrap().unwrap().principal, HOLDER);
    assert!(store.token_by_secret(authenticator, "another secret").await.unwrap().is_none());
}
