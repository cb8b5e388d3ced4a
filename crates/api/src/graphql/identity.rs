//! The caller, tokens, people and locks.

use async_graphql::{Context, InputObject, Object, SimpleObject};
use jiff::Timestamp;
use keelward_authority::{
    Result,
    token::{self, Purpose},
};
use keelward_control::{
    locks,
    people::{self, Changed, Profile, Status},
};
use keelward_identity::Only;
use keelward_policy::{
    Narrowing,
    syntax::{self, Principal},
};

use super::context::{Begin, COSTLY, parse};

#[derive(SimpleObject)]
pub struct Me {
    principal: String,
    teams: Vec<String>,
    is_admin: bool,
    /// What the caller's token is narrowed to, if it is.
    only: Option<Limit>,
    /// When the sign-in or token ends.
    expires_at: Timestamp,
    server_url: String,
    /// What clients must trust at `serverUrl`, in PEM. Null if their systems' authorities will do.
    certificate_authority: Option<String>,
    server_version: String,
}

impl From<Profile> for Me {
    fn from(profile: Profile) -> Self {
        Self {
            principal: profile.principal.to_string(),
            teams: profile.teams,
            is_admin: profile.is_admin,
            only: profile.principal.limit().map(Limit::from),
            expires_at: profile.expires_at,
            server_url: profile.server_url,
            certificate_authority: profile.server_ca,
            server_version: env!("CARGO_PKG_VERSION").into(),
        }
    }
}

/// A narrowed token can do only what both its owner and this Role can, at this place.
#[derive(SimpleObject)]
pub struct Limit {
    role: String,
    cluster: Option<String>,
    namespace: Option<String>,
}

impl From<&syntax::Limit> for Limit {
    fn from(limit: &syntax::Limit) -> Self {
        Self {
            role: limit.role.reference().to_string(),
            cluster: limit.place.cluster.as_ref().map(ToString::to_string),
            namespace: limit.place.namespace.as_ref().map(ToString::to_string),
        }
    }
}

/// What to narrow a token to. A bare `role` is a built-in one, or one in `default`.
#[derive(InputObject)]
pub struct LimitInput {
    role: String,
    cluster: Option<String>,
    namespace: Option<String>,
}

impl LimitInput {
    fn parse(self) -> Result<Only> {
        let place = Narrowing { cluster: parse(self.cluster)?, namespace: parse(self.namespace)? };
        Ok(Only { role: self.role.parse()?, place })
    }
}

#[derive(SimpleObject)]
pub struct Token {
    id: String,
    principal: String,
    /// `api`, `sign-in`, `guard` or `scim`.
    kind: String,
    /// What it is narrowed to. Null for a token with all of its owner's rights.
    only: Option<Limit>,
    description: String,
    issued_by: String,
    issued_at: Timestamp,
    expires_at: Timestamp,
}

impl From<token::Token> for Token {
    fn from(token: token::Token) -> Self {
        let only = match &token.purpose {
            Purpose::Narrowed(limit) => Some(limit.into()),
            _ => None,
        };
        let kind = match token.purpose {
            Purpose::Api | Purpose::Narrowed(_) => "api",
            Purpose::Session | Purpose::Refresh => "sign-in",
            Purpose::Guard(_) => "guard",
            Purpose::Scim => "scim",
        };
        Self {
            id: token.id,
            principal: token.principal,
            kind: kind.into(),
            only,
            description: token.description,
            issued_by: token.issued_by,
            issued_at: token.issued_at,
            expires_at: token.expires_at,
        }
    }
}

#[derive(SimpleObject)]
pub struct NewToken {
    /// Shown this once.
    secret: String,
    token: Token,
}

/// Someone who has signed in, been given a token or been provisioned.
#[derive(SimpleObject)]
pub struct Person {
    id: String,
    provider: Option<String>,
    teams: Vec<String>,
    /// Those of `teams` that the provider puts them in.
    mapped_teams: Vec<String>,
    /// Locked, or no longer vouched for by their provider.
    locked: bool,
    /// `active`, `locked`, `departed` if their provider says that they have left, or `pending` while their teams are not known.
    status: String,
    /// Why they are not active.
    status_reason: String,
    /// When they were last allowed anything, as far as the audit log has known.
    last_seen_at: Option<Timestamp>,
    /// When their provider last said that they are there.
    last_confirmed_at: Option<Timestamp>,
    /// Whether their provider has made them over SCIM.
    provisioned: bool,
}

impl From<people::Person> for Person {
    fn from(person: people::Person) -> Self {
        Self {
            id: person.id.to_string(),
            provider: person.provider.map(|provider| provider.to_string()),
            teams: person.teams,
            mapped_teams: person.mapped_teams.iter().map(ToString::to_string).collect(),
            locked: matches!(person.status, Status::Locked | Status::Departed),
            status: person.status.to_string(),
            status_reason: person.status_reason,
            last_seen_at: person.last_seen_at,
            last_confirmed_at: person.last_confirmed_at,
            provisioned: person.is_provisioned,
        }
    }
}

#[derive(SimpleObject)]
pub struct Lock {
    principal: String,
    by: String,
    at: Timestamp,
    reason: String,
}

impl From<(Principal, keelward_authority::Lock)> for Lock {
    fn from((principal, lock): (Principal, keelward_authority::Lock)) -> Self {
        Self { principal: principal.to_string(), by: lock.by, at: lock.at, reason: lock.reason }
    }
}

/// Pass `revision` to `enforcement` to learn which clusters have the change.
#[derive(SimpleObject)]
pub struct Committed {
    revision: i64,
    /// Such as that nobody has the ID.
    warnings: Vec<String>,
}

impl From<Changed> for Committed {
    fn from(changed: Changed) -> Self {
        Self { revision: changed.revision, warnings: Vec::from_iter(changed.warning) }
    }
}

#[derive(Default)]
pub struct IdentityQuery;

#[Object]
impl IdentityQuery {
    async fn me(&self, context: &Context<'_>) -> Result<Me> {
        Ok(people::profile(context.control()?, &context.operation()?)?.into())
    }

    /// The live tokens of one principal, or all that the caller may see.
    async fn tokens(&self, context: &Context<'_>, principal: Option<String>) -> Result<Vec<Token>> {
        let identity = context.control()?.identity();
        let tokens = identity.list_tokens(&context.operation()?, parse(principal)?).await?;
        Ok(tokens.into_iter().map(Token::from).collect())
    }

    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn people(&self, context: &Context<'_>) -> Result<Vec<Person>> {
        let people = people::list(context.control()?, &context.operation()?).await?;
        Ok(people.into_iter().map(Person::from).collect())
    }

    async fn locks(&self, context: &Context<'_>) -> Result<Vec<Lock>> {
        let locks = locks::list(context.control()?, &context.operation()?)?;
        Ok(locks.into_iter().map(Lock::from).collect())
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
        only: Option<LimitInput>,
    ) -> Result<NewToken> {
        let identity = context.control()?.identity();
        let operation = context.operation()?;
        let only = only.map(LimitInput::parse).transpose()?;
        let new = identity.create_token(&operation, parse(principal)?, parse(ttl)?, description, only).await?;
        Ok(NewToken { secret: new.secret, token: new.token.into() })
    }

    /// A token with which an identity provider calls SCIM. It takes `platform/token/issue`.
    async fn create_scim_token(
        &self,
        context: &Context<'_>,
        provider: String,
        ttl: Option<String>,
    ) -> Result<NewToken> {
        let new =
            context.control()?.identity().scim_token(&context.operation()?, &provider.parse()?, parse(ttl)?).await?;
        Ok(NewToken { secret: new.secret, token: new.token.into() })
    }

    async fn revoke_token(&self, context: &Context<'_>, id: String) -> Result<Token> {
        let revoked = context.control()?.identity().revoke_token(&context.operation()?, &id).await?;
        Ok(revoked.into())
    }

    /// Ends the caller's sign-in. False if they came with an API token, which is left alone.
    async fn sign_out(&self, context: &Context<'_>) -> Result<bool> {
        context.control()?.identity().sign_out(&context.operation()?).await
    }

    /// Refuses a principal everything, and ends their streams and grants.
    async fn lock(
        &self,
        context: &Context<'_>,
        principal: String,
        #[graphql(default)] reason: String,
    ) -> Result<Committed> {
        let operation = context.operation()?;
        let who: Principal = principal.parse()?;
        Ok(locks::lock(context.control()?, &operation, &who, &reason).await?.into())
    }

    /// Their earlier tokens and sign-ins work again, unless `endTokens` is set.
    async fn unlock(
        &self,
        context: &Context<'_>,
        principal: String,
        #[graphql(default)] end_tokens: bool,
    ) -> Result<Committed> {
        let operation = context.operation()?;
        let who: Principal = principal.parse()?;
        Ok(locks::unlock(context.control()?, &operation, &who, end_tokens).await?.into())
    }

    /// Ends a person's tokens and drops what their provider said about them.
    async fn forget_person(&self, context: &Context<'_>, principal: String) -> Result<Committed> {
        let operation = context.operation()?;
        let who: Principal = principal.parse()?;
        Ok(people::forget(context.control()?, &operation, &who).await?.into())
    }

    /// Replaces the key that signs direct tokens, and returns the new key's ID.
    async fn rotate_issuer_key(&self, context: &Context<'_>) -> Result<String> {
        context.control()?.identity().rotate_issuer_key(&context.operation()?).await
    }
}
