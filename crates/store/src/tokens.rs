//! Tokens, of which only a hash is kept.

use aws_lc_rs::digest;
use keelward_authority::{
    Authenticator, Permit,
    actions::{IssueToken, ListTokens},
    token::Token,
};
use keelward_policy::syntax::Principal;
use sqlx::{query, query_scalar};

use crate::{
    error::{Error, Result},
    sql::now,
    store::Store,
};

/// The digest of a token. A token has 256 random bits, so a fast hash is enough.
pub fn hash(secret: &str) -> [u8; 32] {
    let mut hash = [0; 32];
    hash.copy_from_slice(digest::digest(&digest::SHA256, secret.as_bytes()).as_ref());
    hash
}

fn parse(bodies: Vec<String>) -> Result<Vec<Token>> {
    bodies.iter().map(|body| Ok(serde_json::from_str(body)?)).collect()
}

impl Store {
    /// Keeps a new token. It must be for the permit's holder, and for one of the permit's purposes.
    pub async fn insert_token(&self, permit: &Permit<IssueToken>, token: &Token, secret: &str) -> Result<()> {
        if token.principal != permit.holder.as_str() || !permit.purposes.contains(&token.purpose) {
            return Err(Error::NotCovered(format!("a token of {} for {:?}", token.principal, token.purpose)));
        }
        query("INSERT INTO tokens VALUES ($1, $2, $3, $4, $5)")
            .bind(&token.id)
            .bind(hex::encode(hash(secret)))
            .bind(&token.principal)
            .bind(token.expires_at.as_millisecond())
            .bind(serde_json::to_string(token)?)
            .execute(&self.pools.writes)
            .await?;
        Ok(())
    }

    /// The token that has this secret, even if it has expired.
    pub async fn token_by_secret(&self, _: &Authenticator, secret: &str) -> Result<Option<Token>> {
        let select = query_scalar("SELECT body FROM tokens WHERE hash = $1").bind(hex::encode(hash(secret)));
        Ok(parse(select.fetch_all(&self.pools.reads).await?)?.pop())
    }

    /// The unexpired token that has this ID.
    pub async fn token_by_id(&self, _: &Authenticator, id: &str) -> Result<Option<Token>> {
        let select = query_scalar("SELECT body FROM tokens WHERE id = $1 AND expires > $2").bind(id).bind(now());
        Ok(parse(select.fetch_all(&self.pools.reads).await?)?.pop())
    }

    /// The unexpired tokens that the permit is for.
    pub async fn tokens(&self, permit: &Permit<ListTokens>) -> Result<Vec<Token>> {
        let select = query_scalar(
            "SELECT body FROM tokens WHERE ($1 = '' OR principal = $1) AND expires > $2 ORDER BY principal, expires",
        );
        let holder = permit.holder.as_ref().map_or("", Principal::as_str);
        parse(select.bind(holder).bind(now()).fetch_all(&self.pools.reads).await?)
    }
}
