//! Tokens, of which only a hash is kept.

use aws_lc_rs::digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::{query, query_scalar};

use crate::{Result, Store, now};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    pub id: String,
    pub principal: String,
    pub purpose: Purpose,
    /// The sign-in or token that this one came from, and ends with.
    pub parent: Option<String>,
    pub description: String,
    pub issued_by: String,
    pub issued_at: Timestamp,
    pub expires_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Purpose {
    /// Opens the API and the gateway.
    Api,
    /// The same, for a few minutes of a sign-in.
    Session,
    /// Buys the next session token, once.
    Refresh,
    /// Lets this cluster's API server call the guard.
    Guard(String),
}

/// A token has 256 random bits, so a fast hash is enough.
pub fn hash(secret: &str) -> [u8; 32] {
    let mut hash = [0; 32];
    hash.copy_from_slice(digest::digest(&digest::SHA256, secret.as_bytes()).as_ref());
    hash
}

impl Store {
    pub async fn insert_token(&self, token: &Token, secret: &str) -> Result<()> {
        let insert =
            query("INSERT INTO tokens VALUES ($1, $2, $3, $4, $5)").bind(&token.id).bind(hex::encode(hash(secret)));
        let insert =
            insert.bind(&token.principal).bind(token.expires_at.as_millisecond()).bind(serde_json::to_string(token)?);
        insert.execute(&self.pool).await?;
        Ok(())
    }

    pub async fn token_by_secret(&self, secret: &str) -> Result<Option<Token>> {
        Ok(self
            .find_tokens("SELECT body FROM tokens WHERE hash = $1 AND $2 > 0", &hex::encode(hash(secret)))
            .await?
            .pop())
    }

    pub async fn token_by_id(&self, id: &str) -> Result<Option<Token>> {
        Ok(self.find_tokens("SELECT body FROM tokens WHERE id = $1 AND expires > $2", id).await?.pop())
    }

    /// The unexpired tokens of one principal, or of all.
    pub async fn tokens(&self, principal: Option<&str>) -> Result<Vec<Token>> {
        let sql =
            "SELECT body FROM tokens WHERE ($1 = '' OR principal = $1) AND expires > $2 ORDER BY principal, expires";
        self.find_tokens(sql, principal.unwrap_or_default()).await
    }

    async fn find_tokens(&self, sql: &'static str, by: &str) -> Result<Vec<Token>> {
        let bodies: Vec<String> = query_scalar(sql).bind(by).bind(now()).fetch_all(&self.pool).await?;
        Ok(bodies.iter().map(|body| serde_json::from_str(body)).collect::<Result<_, _>>()?)
    }
}
