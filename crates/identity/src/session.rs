//! The tokens of a sign-in: a short one to use, and a refresh token that works once.
//!
//! The first refresh token stands for the whole sign-in. Every later token names it as its parent, so revoking it ends
//! them all.

use std::{net::IpAddr, sync::Arc, time::Duration};

use jiff::Timestamp;
use keelward_authority::{
    CallerVerifier, Error, Operation, Permit, Result, SignInProof, TokenAudience,
    actions::IssueToken,
    token::{Purpose, Token},
};
use keelward_policy::syntax::Principal;
use serde::{Deserialize, Serialize};
use tracing::Instrument;

use crate::{identity::Identity, issuing::unissued_token};

const SIGN_IN_LIFE: Duration = Duration::from_secs(12 * 3600);
const ACCESS_TOKEN_LIFE: Duration = Duration::from_secs(15 * 60);
const REFRESH_ACTION: &str = "session/refresh";

/// The reply of an OAuth token endpoint.
#[derive(Clone, Serialize, Deserialize)]
pub struct Session {
    /// Opens the API and the gateway.
    pub access_token: String,
    /// This is always `Bearer`.
    pub token_type: String,
    /// For how many seconds the access token lasts.
    pub expires_in: i64,
    /// Buys the next reply, once. A CI job gets none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_token: Option<String>,
    /// Whose tokens they are.
    pub principal: Principal,
}

impl Identity {
    /// The first tokens of a CLI whose user has just signed in.
    pub(crate) async fn open_session(&self, operation: &Operation, proof: SignInProof) -> Result<Session> {
        let permit = IssueToken::for_sign_in(operation, &self.newest_state().await?).await?;
        self.issue_pair(&permit, first_refresh_token(&permit.holder, proof)).await
    }

    /// The token for the cookie of a browser whose user has just signed in. A page's scripts cannot read the cookie to
    /// refresh it, so this one token lasts for the whole sign-in.
    pub(crate) async fn open_browser_session(&self, operation: &Operation, proof: SignInProof) -> Result<String> {
        let permit = IssueToken::for_sign_in(operation, &self.newest_state().await?).await?;
        let sign_in = self.issue(&permit, first_refresh_token(&permit.holder, proof)).await?.token;
        self.issue_cookie_token(&permit, &sign_in.id, sign_in.expires_at).await
    }

    /// What a browser's cookie is to hold after someone has typed a token into the console. An API token gets a session
    /// token in its place, which signing out can end.
    pub async fn sign_in_with_token(self: &Arc<Self>, typed: &str, client: Option<IpAddr>) -> Result<String> {
        let caller = self.clone().authenticate(Some(typed), TokenAudience::Api, client).await?;
        let operation = Operation::new(self.authority(), caller, "sign-in", client);
        self.cookie_token_for(&operation, typed).instrument(operation.span()).await
    }

    async fn cookie_token_for(&self, operation: &Operation, typed: &str) -> Result<String> {
        let permit = IssueToken::for_console(operation, &operation.state()?).await?;
        let verified = self.look_up(typed).await?;
        if verified.purpose != Purpose::Api {
            return Ok(typed.into());
        }
        self.issue_cookie_token(&permit, &verified.caller.credential.id, verified.expires_at).await
    }

    /// Gives the next tokens of a sign-in for its refresh token. The second use of one ends the sign-in.
    pub async fn refresh(self: &Arc<Self>, refresh_token: &str, client: Option<IpAddr>) -> Result<Session> {
        let verified = match self.look_up(refresh_token).await {
            Ok(verified) => verified,
            Err(error) => return Err(self.record_failure(None, REFRESH_ACTION, client, error)),
        };
        if verified.purpose != Purpose::Refresh {
            let error = Error::Unauthenticated("that is not a refresh token".into());
            return Err(self.record_failure(None, REFRESH_ACTION, client, error));
        }
        let caller = &verified.caller;
        if let Err(error) = self.confirm(caller).await {
            return Err(self.record_failure(Some(&caller.principal), REFRESH_ACTION, client, error));
        }
        let operation = Operation::new(self.authority(), caller.clone(), "refresh", client);
        self.spend_refresh_token(&operation, client).instrument(operation.span()).await
    }

    async fn spend_refresh_token(&self, operation: &Operation, client: Option<IpAddr>) -> Result<Session> {
        let permit = IssueToken::for_refresh(operation, &operation.state()?).await?;
        let credential = &operation.caller()?.credential;
        if !self.claim_single_use(&credential.id, SIGN_IN_LIFE).await? {
            // Two parties hold this token, and there is no telling which is the thief.
            self.sign_out(operation).await?;
            let why = "the refresh token was used before, so the sign-in has been ended";
            let error = Error::Unauthenticated(why.into());
            return Err(self.record_failure(Some(&permit.holder), REFRESH_ACTION, client, error));
        }
        let mut next = unissued_token(&permit.holder, Purpose::Refresh, credential.ends_at);
        next.parent = Some(credential.root().into());
        self.issue_pair(&permit, next).await
    }

    /// Issues a refresh token, and an access token of the same sign-in.
    async fn issue_pair(&self, permit: &Permit<IssueToken>, refresh: Token) -> Result<Session> {
        let sign_in_id = refresh.parent.as_ref().unwrap_or(&refresh.id).clone();
        let expires_at = refresh.expires_at.min(Timestamp::now() + ACCESS_TOKEN_LIFE);
        let mut access = unissued_token(&permit.holder, Purpose::Session, expires_at);
        access.parent = Some(sign_in_id);

        let refresh = self.issue(permit, refresh).await?;
        let mut session = self.issue_access_token(permit, access).await?;
        session.refresh_token = Some(refresh.secret);
        Ok(session)
    }

    /// Issues one token, as a reply that has no refresh token.
    pub(crate) async fn issue_access_token(&self, permit: &Permit<IssueToken>, token: Token) -> Result<Session> {
        let expires_in = token.expires_at.as_second() - Timestamp::now().as_second();
        let issued = self.issue(permit, token).await?;
        Ok(Session {
            access_token: issued.secret,
            token_type: "Bearer".into(),
            expires_in,
            refresh_token: None,
            principal: permit.holder.clone(),
        })
    }

    async fn issue_cookie_token(
        &self,
        permit: &Permit<IssueToken>,
        parent_id: &str,
        expires_at: Timestamp,
    ) -> Result<String> {
        let mut token = unissued_token(&permit.holder, Purpose::Session, expires_at);
        token.parent = Some(parent_id.into());
        Ok(self.issue(permit, token).await?.secret)
    }
}

fn first_refresh_token(person: &Principal, proof: SignInProof) -> Token {
    let mut token = unissued_token(person, Purpose::Refresh, Timestamp::now() + SIGN_IN_LIFE);
    token.description = "sign-in".into();
    token.sign_in = Some(proof);
    token
}
