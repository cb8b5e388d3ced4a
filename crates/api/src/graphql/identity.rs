//! The caller, tokens, people and locks.

use async_graphql::{Context, Object};
use jiff::Timestamp;
use keelward_authority::{Ask, Result};
use keelward_policy::{Item, catalogue::ResourceType, syntax::Principal};
use keelward_store::tokens::{self, Purpose};
use serde_json::json;

use super::{Begin, parse, view, views};
use crate::service::{clusters::APPLY_PROJECTOR, locks, review::REVIEW};

views! {
    pub struct Me {
        principal: String,
        teams: Vec<String>,
        is_admin: bool,
        /// When the sign-in or token ends.
        expires_at: Timestamp,
        server_url: String,
        server_version: String,
    }

    pub struct Token {
        id: String,
        principal: String,
        /// `api`, `sign-in` or `guard`.
        kind: String,
        description: String,
        issued_by: String,
        issued_at: Timestamp,
        expires_at: Timestamp,
    }

    pub struct NewToken {
        /// Shown this once.
        secret: String,
        token: Token,
    }

    /// Someone who has signed in or been given a token.
    pub struct Person {
        id: String,
        provider: Option<String>,
        teams: Vec<String>,
        /// Those of `teams` that the provider puts them in.
        mapped_teams: Vec<String>,
        /// Locked, or no longer vouched for by their provider.
        locked: bool,
    }

    pub struct Lock {
        principal: String,
        by: String,
        at: Timestamp,
        reason: String,
    }

    /// Pass `revision` to `enforcement` to learn which clusters have the change.
    pub struct Committed {
        revision: i64,
        /// Such as that nobody has the ID.
        warnings: Vec<String>,
    }
}

impl From<locks::Changed> for Committed {
    fn from((state, warning): locks::Changed) -> Self {
        Self { revision: state.revision, warnings: Vec::from_iter(warning) }
    }
}

impl From<tokens::Token> for Token {
    fn from(token: tokens::Token) -> Self {
        let tokens::Token { id, principal, purpose, description, issued_by, issued_at, expires_at, .. } = token;
        let kind = match purpose {
            Purpose::Api => "api",
            Purpose::Session | Purpose::Refresh => "sign-in",
            Purpose::Guard(_) => "guard",
        };
        Self { id, principal, kind: kind.into(), description, issued_by, issued_at, expires_at }
    }
}

#[derive(Default)]
pub struct IdentityQuery;

#[Object]
impl IdentityQuery {
    async fn me(&self, context: &Context<'_>) -> Result<Me> {
        let (operation, state) = context.begin()?;
        let (_permit, caller) = (operation.read(&state, Ask::own("me/read", ""))?, operation.caller()?);
        Ok(Me {
            principal: caller.principal.to_string(),
            teams: state.policy.teams_of(&caller.principal).into_iter().map(Into::into).collect(),
            is_admin: state.policy.is_admin(&caller.principal, Timestamp::now()),
            expires_at: caller.credential.ends_at,
            server_url: operation.authority().settings().public_url.clone(),
            server_version: env!("CARGO_PKG_VERSION").into(),
        })
    }

    /// The live tokens of one principal, or all that the caller may see.
    async fn tokens(&self, context: &Context<'_>, principal: Option<String>) -> Result<Vec<Token>> {
        Ok(context
            .api()?
            .identity
            .list_tokens(&context.operation()?, parse(principal)?)
            .await?
            .into_iter()
            .map(Into::into)
            .collect())
    }

    async fn people(&self, context: &Context<'_>) -> Result<Vec<Person>> {
        let (operation, state) = context.begin()?;
        let readable =
            state.records.people.keys().filter(|id| {
                operation.allows(&state, Ask::item("read", &Item::named(ResourceType::Person, id.as_str())))
            });
        let people: Vec<_> = readable
            .map(|id| {
                let account = state.records.account(id);
                Person {
                    id: id.to_string(),
                    provider: account.map(|account| account.provider.to_string()),
                    teams: state.policy.teams_of(id).into_iter().map(Into::into).collect(),
                    mapped_teams: account.iter().flat_map(|account| &account.teams).map(ToString::to_string).collect(),
                    locked: state.policy.is_locked(id),
                }
            })
            .collect();
        let any = Item::any(ResourceType::Person);
        operation
            .read(&state, if people.is_empty() { Ask::item("read", &any) } else { Ask::own("person/list", "") })
            .map(|_| people)
    }

    async fn locks(&self, context: &Context<'_>) -> Result<Vec<Lock>> {
        let (operation, state) = context.begin()?;
        let _permit = operation
            .read(&state, Ask::to(if operation.allows(&state, Ask::to(REVIEW)) { REVIEW } else { locks::LOCK }))?;
        state
            .records
            .locks
            .iter()
            .map(|(who, lock)| view(json!({"principal": who, "by": lock.by, "at": lock.at, "reason": lock.reason})))
            .collect()
    }
}

#[derive(Default)]
pub struct IdentityMutation;

#[Object]
impl IdentityMutation {
    /// A token for the caller or, with `platform/token/issue`, for anyone. `ttl` is written like `1h`.
    async fn create_token(
        &self,
        context: &Context<'_>,
        principal: Option<String>,
        ttl: Option<String>,
        #[graphql(default)] description: String,
    ) -> Result<NewToken> {
        let new = context
            .api()?
            .identity
            .create_token(&context.operation()?, parse(principal)?, parse(ttl)?, description)
            .await?;
        Ok(NewToken { secret: new.secret, token: new.token.into() })
    }

    async fn revoke_token(&self, context: &Context<'_>, id: String) -> Result<Token> {
        context.api()?.identity.revoke_token(&context.operation()?, &id).await.map(Into::into)
    }

    /// Ends the caller's sign-in. False if they came with an API token, which is left alone.
    async fn sign_out(&self, context: &Context<'_>) -> Result<bool> {
        context.api()?.identity.sign_out(&context.operation()?).await
    }

    /// Refuses a principal everything, and ends their streams and grants.
    async fn lock(
        &self,
        context: &Context<'_>,
        principal: String,
        #[graphql(default)] reason: String,
    ) -> Result<Committed> {
        Ok(locks::lock(&context.operation()?, &principal.parse::<Principal>()?, &reason).await?.into())
    }

    async fn unlock(&self, context: &Context<'_>, principal: String) -> Result<Committed> {
        let state = locks::unlock(&context.operation()?, &principal.parse::<Principal>()?).await?;
        Ok(Committed { revision: state.revision, warnings: Vec::new() })
    }

    /// Ends a person's tokens and drops what their provider said about them.
    async fn forget_person(&self, context: &Context<'_>, principal: String) -> Result<Committed> {
        Ok(locks::forget(&context.operation()?, &principal.parse::<Principal>()?).await?.into())
    }

    /// Replaces the key that signs direct tokens, and returns the new key's ID.
    async fn rotate_issuer_key(&self, context: &Context<'_>) -> Result<String> {
        let (operation, state) = context.begin()?;
        context.api()?.identity.rotate_issuer_key(&operation.write(&state, Ask::to(APPLY_PROJECTOR)).await?).await
    }
}
