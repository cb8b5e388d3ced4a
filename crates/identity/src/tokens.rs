//! Issuing, listing and revoking API tokens.

use std::sync::Arc;

use jiff::Timestamp;
use keelward_authority::{Ask, Caller, Credential, Error, Operation, Permit, Result, State};
use keelward_policy::{
    object::{Key, Kind, Spec},
    syntax::{AutomationKind, Duration, Principal, PrincipalKind},
};
use keelward_store::tokens::{Purpose, Token, hash};

use crate::{Identity, random_secret, unauthenticated};

const DAY: i64 = 24 * 3600;
pub const FIRST_ADMIN_TOKEN_LIFE: Duration = Duration::from_secs(30 * DAY);
const DEFAULT_LIFE: Duration = Duration::from_secs(DAY);
const LONGEST_LIFE: Duration = Duration::from_secs(366 * DAY);
const GUARD_LIFE: Duration = Duration::from_secs(3650 * DAY);
const ISSUE: &str = "platform/token/issue";

pub(crate) struct Verified {
    pub caller: Caller,
    pub purpose: Purpose,
    pub expires_at: Timestamp,
}

pub struct NewToken {
    /// Shown once.
    pub secret: String,
    pub token: Token,
}

/// A token's record before it is issued.
pub(crate) fn draft(principal: &Principal, purpose: Purpose, expires_at: Timestamp) -> Token {
    let (parent, description, issued_by) = Default::default();
    let id = hex::encode(rand::random::<[u8; 8]>());
    Token {
        id,
        principal: principal.to_string(),
        purpose,
        parent,
        description,
        issued_by,
        issued_at: Timestamp::now(),
        expires_at,
    }
}

fn credential_of(token: &Token) -> Credential {
    Credential {
        id: token.id.clone(),
        parent: token.parent.clone(),
        browser_session: None,
        issued_at: token.issued_at,
        ends_at: token.expires_at,
    }
}

fn caller_of(token: &Token, credential: Credential) -> Result<Caller> {
    Ok(Caller {
        principal: token.principal.parse()?,
        credential: credential.into(),
        acting_for: None,
        request_id: None,
        job: None,
    })
}

impl Identity {
    /// A session token goes by the ID of its sign-in or API token, which is the one that can be listed and revoked.
    async fn credential_behind(&self, token: &Token) -> Result<Credential> {
        let (Purpose::Session, Some(parent)) = (&token.purpose, &token.parent) else { return Ok(credential_of(token)) };
        match self.authority.store().token_by_id(parent).await? {
            None => Err(unauthenticated("the token has expired")),
            Some(api_token) if api_token.purpose == Purpose::Api => {
                Ok(Credential { browser_session: Some(token.id.clone()), ..credential_of(&api_token) })
            }
            // A shell opened with a session token lasts as long as the sign-in, not just the token's few minutes.
            Some(sign_in) => Ok(Credential { issued_at: token.issued_at, ..credential_of(&sign_in) }),
        }
    }

    pub(crate) async fn look_up(&self, secret: &str) -> Result<Arc<Verified>> {
        let store = self.authority.store();
        let token =
            store.token_by_secret(secret).await?.ok_or_else(|| unauthenticated("the token is not valid here"))?;
        let credential = self.credential_behind(&token).await?;
        // Another replica may have issued it a moment ago, with a change that must hold from its first use.
        self.authority.refresh().await?;
        let verified = Arc::new(Verified {
            caller: caller_of(&token, credential)?,
            purpose: token.purpose,
            expires_at: token.expires_at,
        });
        self.tokens.insert(hash(secret), verified.clone());
        Ok(verified)
    }

    pub(crate) async fn issue(&self, operation: &Operation, token: Token, _: &Permit) -> Result<NewToken> {
        let (secret, token) =
            (format!("kw_{}", random_secret()), Token { issued_by: operation.actor().into(), ..token });
        self.authority.store().insert_token(&token, &secret).await?;
        Ok(NewToken { secret, token })
    }

    /// With `platform/token/issue`, a token for anyone. Without it, one for the caller, which cannot outlive the
    /// token that asked for it unless a provider keeps vouching for them.
    pub async fn create_token(
        &self,
        operation: &Operation,
        holder: Option<Principal>,
        life: Option<Duration>,
        description: String,
    ) -> Result<NewToken> {
        let (state, caller) = (self.authority.state()?, operation.caller()?);
        let holder = holder.unwrap_or_else(|| caller.principal.clone());
        let by_policy = holder != caller.principal || operation.allows(&state, Ask::to(ISSUE));
        let ask = if by_policy { Ask::to(ISSUE) } else { Ask::own("token/create", "") };
        let mut judged = operation.judge(&state, ask)?;

        let longest = longest_life(&state, &holder)?;
        if life.is_some_and(|life| life > longest) || description.len() > 256 {
            return Err(Error::bad_input(format!(
                "a token for {holder} lasts at most {longest}, and its description has at most 256 bytes"
            )));
        }
        let mut token = Token {
            description,
            ..draft(&holder, Purpose::Api, Timestamp::now() + life.unwrap_or(DEFAULT_LIFE.min(longest)).signed())
        };
        let is_signed_in = self
            .authority
            .store()
            .token_by_id(caller.credential.root())
            .await?
            .is_some_and(|root| root.purpose == Purpose::Refresh);
        if !by_policy && !is_signed_in {
            // A token names one parent. A third generation would outlive the revocation of the second.
            if caller.credential.parent.is_some() {
                return Err(
                    operation.refuse(ask, Error::Refused("a token that was made from another cannot make more".into()))
                );
            }
            token.parent = Some(caller.credential.root().into());
            token.expires_at = token.expires_at.min(caller.credential.ends_at);
        }
        judged.record.name = holder.to_string();
        judged.record.reason = format!("token {} until {:.0}", token.id, token.expires_at);
        let permit = operation.keep(judged).await?;
        if holder.implicit_team().is_some() && !state.records.people.contains_key(&holder) {
            // The projector names people one by one where a deny splits `*`, so it has to know of them.
            let meet = operation.change(|draft| {
                draft.records(&permit).people.entry(holder.clone()).or_default();
                Ok(())
            });
            meet.await?;
        }
        self.issue(operation, token, &permit).await
    }

    /// For whoever has the database and its key: the first start, and a way back in. It ends earlier such tokens.
    pub async fn first_admin_token(&self, life: Duration) -> Result<NewToken> {
        let admin = Principal::first_admin();
        let operation = self.authority.operation_of("keelward:host", "admin-token", None);
        let (_, permit) = operation
            .change(|draft| {
                let (permit, now) = (draft.permit(Ask::own(ISSUE, admin.as_str()))?, draft.now);
                draft.records(&permit).locks.remove(&admin);
                draft.records(&permit).cutoffs.insert(admin.clone(), now);
                Ok(permit)
            })
            .await?;
        let token = Token {
            description: "the first admin".into(),
            ..draft(&admin, Purpose::Api, Timestamp::now() + life.signed())
        };
        self.issue(&operation, token, &permit).await
    }

    /// What a cluster's API server presents to the guard. It opens nothing else.
    pub async fn guard_token(&self, operation: &Operation, cluster: &str, permit: &Permit) -> Result<NewToken> {
        let token = draft(
            &format!("service:guard.{cluster}").parse()?,
            Purpose::Guard(cluster.into()),
            Timestamp::now() + GUARD_LIFE.signed(),
        );
        self.issue(operation, Token { description: format!("the guard of {cluster}"), ..token }, permit).await
    }

    /// The live tokens and sign-ins of one principal, or of everyone that the caller may see.
    pub async fn list_tokens(&self, operation: &Operation, holder: Option<Principal>) -> Result<Vec<Token>> {
        let (state, me) = (self.authority.state()?, operation.principal()?);
        let holder = holder.or_else(|| (!operation.allows(&state, Ask::to(ISSUE))).then(|| me.clone()));
        let _permit = operation
            .read(&state, if holder.as_ref() == Some(me) { Ask::own("token/list", "") } else { Ask::to(ISSUE) })?;
        let mut tokens = self.authority.store().tokens(holder.as_ref().map(Principal::as_str)).await?;
        let now = Timestamp::now();
        tokens.retain(|token| {
            let is_part_of_sign_in = token.parent.is_some() && token.purpose != Purpose::Api;
            let is_dead = |caller: Caller| matches!(state.admit(&caller, now), Err(Error::Unauthenticated(_)));
            !is_part_of_sign_in && !caller_of(token, credential_of(token)).is_ok_and(is_dead)
        });
        Ok(tokens)
    }

    pub async fn revoke_token(&self, operation: &Operation, id: &str) -> Result<Token> {
        let mut token = self.authority.store().token_by_id(id).await?;
        if let Some(Token { purpose: Purpose::Session | Purpose::Refresh, parent: Some(sign_in), .. }) = &token {
            token = self.authority.store().token_by_id(sign_in).await?;
        }
        let is_own = token.as_ref().is_some_and(|token| token.principal == operation.actor());
        let (_, token) = operation
            .change(|draft| {
                let permit = draft.permit(if is_own { Ask::own("token/revoke", id) } else { Ask::to(ISSUE) })?;
                let token = token.clone().ok_or_else(|| Error::NotFound(format!("there is no live token {id:?}")))?;
                draft.explain(format!("revoked token {id} of {}", token.principal));
                draft.records(&permit).revoked.insert(token.id.clone(), token.expires_at);
                Ok(token)
            })
            .await?;
        Ok(token)
    }
}

/// Refuses those who may hold no token.
fn longest_life(state: &State, holder: &Principal) -> Result<Duration> {
    state.records.check_teams_are_known(holder).map_err(Error::BadInput)?;
    match holder.kind() {
        PrincipalKind::Service => {
            let key = Key::new(Kind::ServicePrincipal, None, holder.as_str().trim_start_matches("service:").parse()?);
            match state.records.objects.get(&key).map(|object| &object.spec) {
                Some(Spec::ServicePrincipal(service)) => Ok(service.max_token_lifetime.unwrap_or(LONGEST_LIFE)),
                _ => Ok(LONGEST_LIFE),
            }
        }
        PrincipalKind::Team(_) => Err(Error::bad_input("a token is for one principal, not for a team")),
        PrincipalKind::Automation { kind, .. } if kind != AutomationKind::Plugin => {
            Err(Error::bad_input(format!("a {kind} holds no token")))
        }
        _ => Ok(LONGEST_LIFE),
    }
}
