//! The life of each sort of token, on a real ledger.

use std::{net::IpAddr, sync::Arc, time::Duration};

use futures::FutureExt;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use keelward_authority::{
    Caller, CallerVerifier, Error, HelmChange, Operation, Result, SystemActor, TokenAudience,
    actions::{ChangeRelease, IssueDirectToken, Relayed},
    testing::{caller, cluster},
};
use keelward_policy::Kubernetes;
use keelward_store::{Lease, testing::TestLedger};
use serde_json::Value;
use tempfile::TempDir;

use crate::{api_tokens::FIRST_ADMIN_TOKEN_LIFE, identity::Identity, issuing::NewToken, session::Session};

const ADMIN: &str = "ada@acme.example";
const ANA: &str = "ana@acme.example";
const POLICY: &str = "
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: admins}
spec: {members: [ada@acme.example]}
";
const PROD_GATEWAY: TokenAudience<'static> = TokenAudience::Gateway { cluster: "prod" };

struct Fixture {
    identity: Arc<Identity>,
    host: SystemActor,
    _folder: TempDir,
}

impl Fixture {
    async fn new() -> Self {
        let TestLedger { ledger, actors, folder } = TestLedger::new(POLICY).await;
        let identity = Identity::new(ledger, actors.authenticator).await.unwrap();
        Self { identity, host: actors.host, _folder: folder }
    }

    fn operation(&self, caller: Caller) -> Operation {
        Operation::new(self.identity.authority(), caller, "test", None)
    }

    fn admin(&self) -> Operation {
        self.operation(caller(ADMIN))
    }

    async fn authenticate(&self, secret: &str, audience: TokenAudience<'_>) -> Result<Caller> {
        self.identity.clone().authenticate(Some(secret), audience, None).await
    }

    /// Why the API refuses a token, or `None` if it takes it.
    async fn refusal(&self, secret: &str) -> Option<String> {
        self.authenticate(secret, TokenAudience::Api).await.err().map(|error| error.to_string())
    }

    async fn token_for_ana(&self) -> NewToken {
        self.identity.create_token(&self.admin(), Some(ANA.parse().unwrap()), None, String::new(), None).await.unwrap()
    }

    /// What the holder of a token gets when they ask for another.
    async fn token_made_with(&self, secret: &str) -> Result<NewToken> {
        let operation = self.operation(self.authenticate(secret, TokenAudience::Api).await?);
        self.identity.create_token(&operation, None, None, String::new(), None).await
    }

    async fn sign_ana_in(&self) -> Session {
        let operation = self.identity.authenticator.identified(&ANA.parse().unwrap(), "sign-in", None);
        self.identity.open_session(&operation, Default::default()).await.unwrap()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_token_opens_only_what_it_is_meant_for() {
    let test = Fixture::new().await;
    let admin = test.admin();
    let state = admin.state().unwrap();
    let api = test.token_for_ana().await.secret;
    let guard = test.identity.guard_token(&admin, "prod").await.unwrap().secret;
    let session = test.sign_ana_in().await;
    let relayed = Relayed::discovery(&admin, &state, &cluster("prod"), "v1").unwrap();
    let relay = test.identity.relay_token(&relayed).await.unwrap();
    let direct = IssueDirectToken::permit(&admin, &state, &cluster("prod"), true).await.unwrap();
    let direct = test.identity.direct_token(&direct, &state).await.unwrap().token;

    let audiences = [
        ("api", TokenAudience::Api),
        ("prod gateway", PROD_GATEWAY),
        ("dev gateway", TokenAudience::Gateway { cluster: "dev" }),
        ("prod guard", TokenAudience::Guard { cluster: "prod" }),
        ("dev guard", TokenAudience::Guard { cluster: "dev" }),
    ];
    let cases = [
        ("api", api, "api, prod gateway, dev gateway"),
        ("session", session.access_token, "api, prod gateway, dev gateway"),
        ("refresh", session.refresh_token.unwrap(), ""),
        ("guard", guard, "prod guard"),
        ("relay", relay, "prod gateway"),
        ("direct", direct, ""),
    ];
    for (sort, secret, expected) in cases {
        let mut opened = Vec::new();
        for (name, audience) in audiences {
            if test.authenticate(&secret, audience).await.is_ok() {
                opened.push(name);
            }
        }
        assert_eq!(opened.join(", "), expected, "the {sort} token");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revocation_ends_a_cached_token_its_child_and_its_streams() {
    let test = Fixture::new().await;
    let parent = test.token_for_ana().await;
    let child = test.token_made_with(&parent.secret).await.unwrap();
    let other = test.token_for_ana().await;
    let holder = test.authenticate(&child.secret, PROD_GATEWAY).await.unwrap();
    let mut stream_end = test.identity.clone().credential_ended(&holder);
    assert!((&mut stream_end).now_or_never().is_none());

    test.identity.revoke_token(&test.admin(), &parent.token.id).await.unwrap();

    assert_eq!(stream_end.now_or_never().unwrap().to_string(), "the token was revoked");
    assert_eq!(test.refusal(&parent.secret).await.as_deref(), Some("the token was revoked"));
    assert_eq!(test.refusal(&child.secret).await.as_deref(), Some("the token was revoked"));
    assert_eq!(test.refusal(&other.secret).await, None);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_made_from_another_ends_with_it_and_makes_no_more() {
    let test = Fixture::new().await;
    let parent = test.token_for_ana().await;
    let child = test.token_made_with(&parent.secret).await.unwrap();

    assert_eq!(child.token.expires_at, parent.token.expires_at);
    assert!(matches!(test.token_made_with(&child.secret).await, Err(Error::Refused(_))));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_second_use_of_a_refresh_token_ends_the_sign_in() {
    let test = Fixture::new().await;
    let first = test.sign_ana_in().await.refresh_token.unwrap();
    let next = test.identity.refresh(&first, None).await.unwrap();
    assert_eq!(test.refusal(&next.access_token).await, None);

    assert!(test.identity.refresh(&first, None).await.is_err());

    assert_eq!(test.refusal(&next.access_token).await.as_deref(), Some("the token was revoked"));
    assert!(test.identity.refresh(&next.refresh_token.unwrap(), None).await.is_err());
}

#[tokio::test(flavor = "multi_thread")]
async fn signing_out_of_the_console_leaves_the_typed_token_alone() {
    let test = Fixture::new().await;
    let typed = test.token_for_ana().await.secret;
    let cookie = test.identity.sign_in_with_token(&typed, None).await.unwrap();
    assert_eq!(test.refusal(&cookie).await, None);

    test.identity.sign_out_token(&cookie, None).await.unwrap();
    test.identity.sign_out_token(&typed, None).await.unwrap();

    assert_eq!(test.refusal(&cookie).await.as_deref(), Some("the token was revoked"));
    assert_eq!(test.refusal(&typed).await, None);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_first_admin_token_ends_the_last() {
    let test = Fixture::new().await;
    let old = test.identity.first_admin_token(&test.host, FIRST_ADMIN_TOKEN_LIFE).await.unwrap();
    assert_eq!(test.refusal(&old.secret).await, None);

    let new = test.identity.first_admin_token(&test.host, FIRST_ADMIN_TOKEN_LIFE).await.unwrap();

    assert_eq!(test.refusal(&old.secret).await.as_deref(), Some("the token was revoked"));
    assert_eq!(test.refusal(&new.secret).await, None);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_token_counts_only_while_its_job_holds_the_lease() {
    let test = Fixture::new().await;
    let admin = test.admin();
    let prod = cluster("prod");
    let place = Kubernetes { cluster: prod.id(), namespace: Some("shop"), namespace_labels: None, name: Some("web") };
    let decision = ChangeRelease::decide(&admin, &admin.state().unwrap(), HelmChange::Install, place).unwrap();
    let permit = decision.record().await.unwrap();
    let lease = Lease::helm_release("prod", "shop", "web");
    let minute = Duration::from_secs(60);
    let token = test.identity.job_token(&permit, &lease, "job-1", minute).await.unwrap();
    let store = test.identity.store();

    assert!(store.lease(&lease, "job-1", minute).await.unwrap());
    let holder = test.authenticate(&token, PROD_GATEWAY).await.unwrap();
    assert_eq!(holder.request_id.as_deref(), Some(admin.request_id()));

    store.release(&lease, "job-1").await.unwrap();
    assert!(store.lease(&lease, "job-2", minute).await.unwrap());
    assert!(test.authenticate(&token, PROD_GATEWAY).await.is_err());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_direct_token_can_still_be_checked_after_its_key_is_replaced() {
    let test = Fixture::new().await;
    let admin = test.admin();
    let state = admin.state().unwrap();
    let permit = IssueDirectToken::permit(&admin, &state, &cluster("prod"), true).await.unwrap();
    let token = test.identity.direct_token(&permit, &state).await.unwrap().token;
    let old_id = jsonwebtoken::decode_header(&token).unwrap().kid.unwrap();

    assert!(matches!(test.identity.rotate_issuer_key(&test.operation(caller(ANA))).await, Err(Error::Refused(_))));
    assert_ne!(test.identity.rotate_issuer_key(&admin).await.unwrap(), old_id);

    let published = test.identity.public_keys().await.unwrap();
    let key = DecodingKey::from_jwk(published.find(&old_id).unwrap()).unwrap();
    let mut validation = Validation::new(Algorithm::ES256);
    validation.set_audience(&["keelward:cluster:prod"]);
    let claims = jsonwebtoken::decode::<Value>(&token, &key, &validation).unwrap().claims;
    assert_eq!(claims["sub"], ADMIN);
}

#[tokio::test(flavor = "multi_thread")]
async fn many_failures_from_one_address_do_not_stop_its_good_tokens() {
    let test = Fixture::new().await;
    let good = test.token_for_ana().await.secret;
    let client = Some(IpAddr::from([127, 0, 0, 1]));
    let present = |secret| test.identity.clone().authenticate(secret, TokenAudience::Api, client);

    for _ in 0..30 {
        assert!(matches!(present(None).await, Err(Error::Unauthenticated(_))));
    }
    assert!(matches!(present(None).await, Err(Error::RateLimited { .. })));
    assert!(present(Some(good.as_str())).await.is_ok());
}
