//! A sign-in: a short token to use, and a refresh token that works once.

use std::{net::IpAddr, time::Duration};

use jiff::Timestamp;
use keelward_authority::{Ask, Credential, Error, Operation, Permit, Result};
use keelward_policy::syntax::Principal;
use keelward_store::tokens::{Purpose, Token};
use serde::{Deserialize, Serialize};

use crate::{Identity, random_secret, tokens::draft, unauthenticated};

const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);
const TOKEN_LIFE: Duration = Duration::from_secs(15 * 60);

/// The reply of an OAuth token endpoint.
#[derive(Clone, Serialize, Deserialize)]
pub struct Session {
    pub access_token: String,
    pub token_type: String,
    pub expires_in: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_token: Option<String>,
    pub principal: Principal,
}

fn sign_in(person: &Principal) -> Token {
    Token { description: "sign-in".into(), ..draft(person, Purpose::Refresh, Timestamp::now() + SESSION_LIFE) }
}

impl Identity {
    pub(crate) async fn open_session(
        &self,
        operation: &Operation,
        person: &Principal,
        permit: &Permit,
    ) -> Result<Session> {
        self.next_tokens(operation, person, sign_in(person), permit).await
    }

    /// A page's scripts cannot read the cookie, so it holds one token for the whole sign-in.
    pub(crate) async fn open_browser_session(
        &self,
        operation: &Operation,
        person: &Principal,
        permit: &Permit,
    ) -> Result<String> {
        let Token { id, expires_at, .. } = self.issue(operation, sign_in(person), permit).await?.token;
        Ok(self
            .issue(operation, Token { parent: Some(id), ..draft(person, Purpose::Session, expires_at) }, permit)
            .await?
            .secret)
    }

    /// What a browser's cookie is to hold after someone has typed a token into the console. An API token gets a
    /// session token in its place, which signing out can end.
    pub async fn cookie_for(&self, operation: &Operation, typed: &str, permit: &Permit) -> Result<String> {
        let verified = self.look_up(typed).await?;
        if verified.purpose != Purpose::Api {
            return Ok(typed.into());
        }
        let token = Token {
            parent: Some(verified.caller.credential.id.clone()),
            ..draft(&verified.caller.principal, Purpose::Session, verified.expires_at)
        };
        Ok(self.issue(operation, token, permit).await?.secret)
    }

    /// The first refresh token stands for the whole sign-in: every later token names it as its parent.
    async fn next_tokens(
        &self,
        operation: &Operation,
        person: &Principal,
        refresh: Token,
        permit: &Permit,
    ) -> Result<Session> {
        let parent = Some(refresh.parent.clone().unwrap_or_else(|| refresh.id.clone()));
        let access =
            Token { parent, ..draft(person, Purpose::Session, refresh.expires_at.min(Timestamp::now() + TOKEN_LIFE)) };
        let refresh_token = Some(self.issue(operation, refresh, permit).await?.secret);
        Ok(Session { refresh_token, ..self.single_token(operation, person, access, permit).await? })
    }

    pub(crate) async fn single_token(
        &self,
        operation: &Operation,
        holder: &Principal,
        token: Token,
        permit: &Permit,
    ) -> Result<Session> {
        let expires_in = token.expires_at.as_second() - Timestamp::now().as_second();
        let access_token = self.issue(operation, token, permit).await?.secret;
        Ok(Session {
            access_token,
            token_type: "Bearer".into(),
            expires_in,
            refresh_token: None,
            principal: holder.clone(),
        })
    }

    /// Whether this is the first use of something that works once.
    pub(crate) async fn spend(&self, name: &str, remember: Duration) -> Result<bool> {
        Ok(self.authority.store().lease(name, &random_secret(), remember).await?)
    }

    pub async fn refresh(self: &std::sync::Arc<Self>, refresh_token: &str, client: Option<IpAddr>) -> Result<Session> {
        const ACTION: &str = "session/refresh";
        let verified = self.look_up(refresh_token).await.and_then(|verified| match verified.purpose {
            Purpose::Refresh => Ok(verified),
            _ => Err(unauthenticated("that is not a refresh token")),
        });
        let verified = verified.map_err(|error| self.failed("", ACTION, client, error))?;
        let (caller, credential) = (&verified.caller, &verified.caller.credential);
        let failed = |error| self.failed(caller.principal.as_str(), ACTION, client, error);
        self.confirm(caller).await.map_err(failed)?;

        let operation = self.authority.operation(caller.clone(), "refresh", client);
        let permit = operation.write(&*self.authority.state()?, Ask::own(ACTION, credential.root())).await?;
        if !self.spend(&format!("spent/{}", credential.id), SESSION_LIFE).await? {
            // Two parties hold this token, and there is no telling which is the thief.
            self.sign_out(&operation).await?;
            return Err(failed(unauthenticated("the refresh token was used before, so the sign-in has been ended")));
        }
        let next = Token {
            parent: Some(credential.root().into()),
            ..draft(&caller.principal, Purpose::Refresh, credential.ends_at)
        };
        self.next_tokens(&operation, &caller.principal, next, &permit).await
    }

    /// Ends the caller's sign-in, with all of its tokens and streams. An API token is left alone.
    pub async fn sign_out(&self, operation: &Operation) -> Result<bool> {
        self.end_sign_in(operation, &operation.caller()?.credential).await
    }

    /// Ends the sign-in that a token belongs to, if it belongs to one. Holding the token is enough: someone who is
    /// locked, or whose provider is down, must be able to sign out, or their token would work again afterwards.
    pub async fn sign_out_token(&self, secret: &str, client: Option<IpAddr>) -> Result<()> {
        let verified = match self.look_up(secret).await {
            Ok(verified) => verified,
            Err(Error::Unauthenticated(_)) => return Ok(()),
            Err(other) => return Err(other),
        };
        let (credential, state) = (&verified.caller.credential, self.authority.state()?);
        if !credential.revocable_ids().any(|id| state.records.revoked.contains_key(id)) {
            let operation = self.authority.operation_of(verified.caller.principal.as_str(), "sign-out", client);
            self.end_sign_in(&operation, credential).await?;
        }
        Ok(())
    }

    async fn end_sign_in(&self, operation: &Operation, credential: &Credential) -> Result<bool> {
        let root = credential.root();
        if let Some(session) = &credential.browser_session {
            let end = operation.change(|draft| {
                let permit = draft.permit(Ask::own("session/end", &credential.id))?;
                draft.records(&permit).revoked.insert(session.clone(), credential.ends_at);
                Ok(())
            });
            return end.await.map(|_| true);
        }
        if self.authority.store().token_by_id(root).await?.is_some_and(|token| token.purpose == Purpose::Refresh) {
            return self.revoke_token(operation, root).await.map(|_| true);
        }
        operation.read(&*self.authority.state()?, Ask::own("session/end", root)).map(|_| false)
    }
}
