//! Who the caller is, and the tokens, locks and open streams of everyone.

use std::fmt;

use anyhow::Result;
use keelward_policy::syntax::{Name, Reference};
use serde::Serialize;

use super::{
    scalars::{DateTime, Int},
    schema,
    variables::{ById, ByIdFields, ByIdWithReason, ByIdWithReasonFields},
};
use crate::client::Client;

/// The caller, as the server sees them.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Me {
    /// Their ID.
    pub principal: String,
    /// The teams that they are in.
    pub teams: Vec<String>,
    /// Whether they are an admin of Keelward.
    pub is_admin: bool,
    /// What their token is narrowed to.
    pub only: Option<Limit>,
    /// When their sign-in or token ends.
    pub expires_at: DateTime,
    /// The server's public address.
    pub server_url: String,
    /// The version of Keelward that the server runs.
    pub server_version: String,
}

/// The address by which a server knows itself, which may not be the one that it was called at.
#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Me")]
pub struct PublicAddress {
    /// The server's public URL.
    pub server_url: String,
}

/// What is known about a token, which does not include its secret.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    /// What to revoke it by.
    pub id: String,
    /// Whose it is.
    pub principal: String,
    /// `api`, `sign-in` or `guard`.
    pub kind: String,
    /// What it is narrowed to.
    pub only: Option<Limit>,
    /// What its issuer said that it is for.
    pub description: String,
    /// Who made it.
    pub issued_by: String,
    /// When it was made.
    pub issued_at: DateTime,
    /// When it stops working.
    pub expires_at: DateTime,
}

/// What a token is narrowed to.
#[derive(cynic::QueryFragment, Serialize)]
pub struct Limit {
    /// The Role, as `namespace/name`.
    pub role: String,
    /// The one cluster in which it counts.
    pub cluster: Option<String>,
    /// The one namespace in which it counts.
    pub namespace: Option<String>,
}

impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.role)?;
        if let Some(cluster) = &self.cluster {
            write!(formatter, " --cluster {cluster}")?;
        }
        if let Some(namespace) = &self.namespace {
            write!(formatter, " -n {namespace}")?;
        }
        Ok(())
    }
}

/// What to narrow a new token to.
#[derive(cynic::InputObject)]
pub struct LimitInput {
    /// A Role, as `name` or `namespace/name`.
    pub role: String,
    /// The one cluster in which it is to count.
    pub cluster: Option<String>,
    /// The one namespace in which it is to count.
    pub namespace: Option<String>,
}

impl LimitInput {
    /// The limit that `--only`, `--cluster` and `-n` stand for.
    pub fn new(role: &Reference, cluster: Option<&Name>, namespace: Option<&Name>) -> Self {
        Self {
            role: role.to_string(),
            cluster: cluster.map(Name::to_string),
            namespace: namespace.map(Name::to_string),
        }
    }
}

/// A token that has just been made.
#[derive(cynic::QueryFragment)]
pub struct NewToken {
    /// The secret, which the server shows only this once.
    pub secret: String,
    /// Everything else about it.
    pub token: Token,
}

/// A change that the server has stored.
#[derive(cynic::QueryFragment)]
pub struct Committed {
    /// What to pass to [`Client::enforcement`].
    pub revision: Int,
    /// What the user should know, such as that nobody has the ID.
    pub warnings: Vec<String>,
}

/// A lock, which refuses a principal everything.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Lock {
    /// Who is locked.
    pub principal: String,
    /// Who locked them.
    pub by: String,
    /// When they were locked.
    pub at: DateTime,
    /// The reason that was given.
    pub reason: String,
}

/// Someone who has signed in, been given a token or been provisioned.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Person {
    /// Their ID as a principal.
    pub id: String,
    /// The identity provider that they signed in through.
    pub provider: Option<String>,
    /// All of the teams that they are in.
    pub teams: Vec<String>,
    /// Those of the teams that their provider puts them in.
    pub mapped_teams: Vec<String>,
    /// Whether they are locked, or their provider has stopped vouching for them.
    pub locked: bool,
    /// `active`, `pending`, `locked` or `departed`.
    pub status: String,
    /// Why they are not active.
    pub status_reason: String,
    /// When they were last allowed anything.
    pub last_seen_at: Option<DateTime>,
    /// When their provider last said that they are there.
    pub last_confirmed_at: Option<DateTime>,
    /// Whether their provider has made them over SCIM.
    pub provisioned: bool,
}

/// A watch, log, shell or port-forward that is open through the gateway.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenStream {
    /// The ID of the request that opened it, as in the audit log.
    pub request_id: String,
    /// Who opened it.
    pub principal: String,
    /// The cluster that it leads to.
    pub cluster: String,
    /// The Kubernetes verb of the request.
    pub verb: String,
    /// The Kubernetes resource of the request.
    pub resource: String,
    /// The namespace, if the request named one.
    pub namespace: Option<String>,
    /// The object, if the request named one.
    pub name: Option<String>,
    /// When it was opened.
    pub opened_at: DateTime,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query")]
struct MeQuery {
    me: Me,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query")]
struct PublicAddressQuery {
    me: PublicAddress,
}

#[derive(cynic::QueryVariables)]
struct TokensVariables<'a> {
    principal: Option<&'a str>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "TokensVariables")]
struct TokensQuery {
    #[arguments(principal: $principal)]
    tokens: Vec<Token>,
}

#[derive(cynic::QueryVariables)]
struct CreateTokenVariables<'a> {
    principal: Option<&'a str>,
    ttl: Option<&'a str>,
    description: &'a str,
    only: Option<LimitInput>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "CreateTokenVariables")]
struct CreateTokenMutation {
    #[arguments(principal: $principal, ttl: $ttl, description: $description, only: $only)]
    create_token: NewToken,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "ById")]
struct RevokeTokenMutation {
    #[arguments(id: $id)]
    revoke_token: Token,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation")]
struct RotateIssuerKeyMutation {
    rotate_issuer_key: String,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "ByIdWithReason")]
struct LockMutation {
    #[arguments(principal: $id, reason: $reason)]
    lock: Committed,
}

#[derive(cynic::QueryVariables)]
struct UnlockVariables<'a> {
    id: &'a str,
    end_tokens: bool,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "UnlockVariables")]
struct UnlockMutation {
    #[arguments(principal: $id, endTokens: $end_tokens)]
    unlock: Committed,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "ById")]
struct ForgetMutation {
    #[arguments(principal: $id)]
    forget_person: Committed,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query")]
struct LocksQuery {
    locks: Vec<Lock>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query")]
struct PeopleQuery {
    people: Vec<Person>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query")]
struct StreamsQuery {
    streams: Vec<OpenStream>,
}

#[derive(cynic::QueryVariables)]
struct CreateScimTokenVariables<'a> {
    provider: &'a str,
    ttl: Option<&'a str>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "CreateScimTokenVariables")]
struct CreateScimTokenMutation {
    #[arguments(provider: $provider, ttl: $ttl)]
    create_scim_token: NewToken,
}

impl Client {
    /// Makes a token with which an identity provider calls SCIM.
    pub async fn create_scim_token(&self, provider: &str, ttl: Option<&str>) -> Result<NewToken> {
        let answer: CreateScimTokenMutation = self.mutate(CreateScimTokenVariables { provider, ttl }).await?;
        Ok(answer.create_scim_token)
    }

    /// Who the server takes the caller for.
    pub async fn me(&self) -> Result<Me> {
        let answer: MeQuery = self.query(()).await?;
        Ok(answer.me)
    }

    /// The address that others should call the server at.
    pub async fn public_address(&self) -> Result<PublicAddress> {
        let answer: PublicAddressQuery = self.query(()).await?;
        Ok(answer.me)
    }

    /// The live tokens of one principal, or all that the caller may see.
    pub async fn tokens(&self, principal: Option<&str>) -> Result<Vec<Token>> {
        let answer: TokensQuery = self.query(TokensVariables { principal }).await?;
        Ok(answer.tokens)
    }

    /// Makes an API token, by default for the caller. `ttl` is written like `1h`.
    pub async fn create_token(
        &self,
        principal: Option<&str>,
        ttl: Option<&str>,
        description: &str,
        only: Option<LimitInput>,
    ) -> Result<NewToken> {
        let answer: CreateTokenMutation =
            self.mutate(CreateTokenVariables { principal, ttl, description, only }).await?;
        Ok(answer.create_token)
    }

    /// Ends a token or a sign-in.
    pub async fn revoke_token(&self, id: &str) -> Result<Token> {
        let answer: RevokeTokenMutation = self.mutate(ById { id }).await?;
        Ok(answer.revoke_token)
    }

    /// Replaces the key that signs direct tokens, and returns the new key's ID.
    pub async fn rotate_issuer_key(&self) -> Result<String> {
        let answer: RotateIssuerKeyMutation = self.mutate(()).await?;
        Ok(answer.rotate_issuer_key)
    }

    /// Refuses a principal everything, and ends their streams and grants.
    pub async fn lock(&self, id: &str, reason: &str) -> Result<Committed> {
        let answer: LockMutation = self.mutate(ByIdWithReason { id, reason }).await?;
        Ok(answer.lock)
    }

    /// Lifts the lock on a principal. Their earlier tokens work again, unless `end_tokens` is set.
    pub async fn unlock(&self, id: &str, end_tokens: bool) -> Result<Committed> {
        let answer: UnlockMutation = self.mutate(UnlockVariables { id, end_tokens }).await?;
        Ok(answer.unlock)
    }

    /// Ends a person's tokens, and drops what their provider said about them.
    pub async fn forget_person(&self, id: &str) -> Result<Committed> {
        let answer: ForgetMutation = self.mutate(ById { id }).await?;
        Ok(answer.forget_person)
    }

    /// The locks that are in force.
    pub async fn locks(&self) -> Result<Vec<Lock>> {
        let answer: LocksQuery = self.query(()).await?;
        Ok(answer.locks)
    }

    /// Those who have signed in or been given a token.
    pub async fn people(&self) -> Result<Vec<Person>> {
        let answer: PeopleQuery = self.query(()).await?;
        Ok(answer.people)
    }

    /// The streams that are open, on every replica.
    pub async fn streams(&self) -> Result<Vec<OpenStream>> {
        let answer: StreamsQuery = self.query(()).await?;
        Ok(answer.streams)
    }
}
