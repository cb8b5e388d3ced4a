//! Making, listing and revoking the tokens that people ask for by name.

use jiff::Timestamp;
use keelward_authority::{
    CallerClaims, Error, Operation, Result, State, SystemActor,
    actions::{IssueToken, ListTokens},
    token::{Purpose, Token},
};
use keelward_policy::{
    object::{Key, Kind, Spec},
    syntax::{AutomationKind, Duration, Name, Principal, PrincipalKind},
};
use tracing::Instrument;

use crate::{
    identity::Identity,
    issuing::{NewToken, unissued_token},
    only::Only,
    verified_token::credential_of,
};

const DAY: i64 = 24 * 3600;
/// How long the token lasts that a server makes on its first start.
pub const FIRST_ADMIN_TOKEN_LIFE: Duration = Duration::from_secs(30 * DAY);
const DEFAULT_LIFE: Duration = Duration::from_secs(DAY);
const LONGEST_LIFE: Duration = Duration::from_secs(366 * DAY);
const GUARD_LIFE: Duration = Duration::from_secs(3650 * DAY);
const LONGEST_DESCRIPTION: usize = 256;

impl Identity {
    /// Makes an API token. With `platform/token/issue`, it can be for anyone. Without it, it is for the caller, and
    /// cannot outlive the token that asked for it unless a provider keeps vouching for them. With `only`, it is narrowed.
    pub async fn create_token(
        &self,
        operation: &Operation,
        holder: Option<Principal>,
        life: Option<Duration>,
        description: String,
        only: Option<Only>,
    ) -> Result<NewToken> {
        let state = self.newest_state().await?;
        let caller = operation.caller()?;
        let holder = holder.unwrap_or_else(|| caller.principal.clone());
        let limit = only.map(|only| only.resolve(&state)).transpose();
        let decision = IssueToken::for_api(operation, &state, &holder, limit.as_ref().ok().cloned().flatten())?;
        // Only someone who may make the token hears what is wrong with its limit.
        let limit = limit?;

        let longest = longest_life(&state, &holder)?;
        let life = life.unwrap_or(DEFAULT_LIFE.min(longest));
        if life > longest || description.len() > LONGEST_DESCRIPTION {
            return Err(Error::bad_input(format!(
                "a token for {holder} lasts at most {longest}, and its description has at most \
                 {LONGEST_DESCRIPTION} bytes"
            )));
        }
        let mut token = unissued_token(&holder, Purpose::Api, Timestamp::now() + life.signed());
        token.description = description;
        if let Some(limit) = limit {
            if token.description.trim().is_empty() {
                token.description = format!("only {limit}");
            }
            token.purpose = Purpose::Narrowed(limit);
        }

        if !decision.is_by_policy && !self.comes_from_sign_in(&caller.credential).await? {
            // A token names one parent. A third generation would outlive the revocation of the second.
            if caller.credential.parent.is_some() {
                let why = "a token that was made from another cannot make more";
                return Err(decision.refuse(Error::Refused(why.into())));
            }
            token.parent = Some(caller.credential.root().into());
            token.expires_at = token.expires_at.min(caller.credential.ends_at);
        }

        let reason = format!("token {} until {:.0}", token.id, token.expires_at);
        let permit = decision.because(reason).record().await?;
        if holder.implicit_team().is_some() && !state.records.people.contains_key(&holder) {
            let change = self.ledger.change(operation, |draft| {
                draft.add_token_holder(&permit);
                Ok(())
            });
            change.await?;
        }
        self.issue(&permit, token).await
    }

    /// Makes a token for the first admin, unlocks them, and ends their earlier tokens. It is for whoever has the
    /// database and its key: on the first start, and as a way back in.
    pub async fn first_admin_token(&self, host: &SystemActor, life: Duration) -> Result<NewToken> {
        let operation = host.operation("admin-token");
        self.replace_first_admin_token(&operation, life).instrument(operation.span()).await
    }

    async fn replace_first_admin_token(&self, operation: &Operation, life: Duration) -> Result<NewToken> {
        let permit = IssueToken::for_first_admin(operation, &operation.state()?).await?;
        let (after, ()) = self.ledger.change(operation, |draft| draft.reset_first_admin(&permit)).await?;
        let mut token = unissued_token(&permit.holder, Purpose::Api, Timestamp::now() + life.signed());
        token.description = "the first admin".into();
        // The reset has ended the generation that the permit names.
        token.generation = Some(after.records.generation_of(&permit.holder));
        self.issue(&permit, token).await
    }

    /// Makes the token that a cluster's API server presents to the guard. It opens nothing else.
    pub async fn guard_token(&self, operation: &Operation, cluster: &str) -> Result<NewToken> {
        let permit = IssueToken::for_guard(operation, &self.newest_state().await?, cluster).await?;
        let expires_at = Timestamp::now() + GUARD_LIFE.signed();
        let mut token = unissued_token(&permit.holder, Purpose::Guard(cluster.into()), expires_at);
        token.description = format!("the guard of {cluster}");
        self.issue(&permit, token).await
    }

    /// Makes a token with which an identity provider calls SCIM. It opens nothing else.
    pub async fn scim_token(&self, operation: &Operation, provider: &Name, life: Option<Duration>) -> Result<NewToken> {
        let state = self.newest_state().await?;
        let decision = IssueToken::for_scim(operation, &state, provider)?;
        if state.records.scim_provider_of(&decision.holder).is_none() {
            return Err(Error::NotFound(format!("there is no IdentityProvider {provider} that signs people in")));
        }
        let life = life.unwrap_or(LONGEST_LIFE);
        if life > LONGEST_LIFE {
            return Err(Error::bad_input(format!("a SCIM token lasts at most {LONGEST_LIFE}")));
        }

        let mut token = unissued_token(&decision.holder, Purpose::Scim, Timestamp::now() + life.signed());
        token.description = format!("SCIM for {provider}");
        let permit = decision.because(format!("token {} until {:.0}", token.id, token.expires_at)).record().await?;
        self.issue(&permit, token).await
    }

    /// The live tokens and sign-ins of one principal, or of everyone that the caller may see.
    pub async fn list_tokens(&self, operation: &Operation, holder: Option<Principal>) -> Result<Vec<Token>> {
        let state = operation.state()?;
        let permit = ListTokens::permit(operation, &state, holder)?;
        let mut tokens = self.store().tokens(&permit).await?;
        let now = Timestamp::now();
        tokens.retain(|token| !is_listed_as_its_parent(token) && !has_ended(&state, token, now));
        Ok(tokens)
    }

    /// Revokes a token, with every token that came from it. The ID of any token of a sign-in ends that whole sign-in.
    pub async fn revoke_token(&self, operation: &Operation, id: &str) -> Result<Token> {
        let found = match self.token_by_id(id).await? {
            Some(Token { purpose: Purpose::Session | Purpose::Refresh, parent: Some(parent), .. }) => {
                self.token_by_id(&parent).await?
            }
            other => other,
        };
        let (_, revoked) =
            self.ledger.change_urgently(operation, |draft| draft.revoke_token(id, found.as_ref())).await?;
        Ok(revoked)
    }
}

/// The many tokens of one sign-in are shown as one.
fn is_listed_as_its_parent(token: &Token) -> bool {
    token.parent.is_some() && !matches!(token.purpose, Purpose::Api | Purpose::Narrowed(_))
}

/// A locked holder's token has not ended: it counts again when the lock is lifted.
fn has_ended(state: &State, token: &Token, now: Timestamp) -> bool {
    let Ok(holder) = token.principal.parse::<Principal>() else { return false };
    let claims = CallerClaims::new(holder, credential_of(token));
    matches!(state.admit(&claims, now), Err(Error::Unauthenticated(_)))
}

/// How long a token of this holder may last. It refuses those who may hold none.
fn longest_life(state: &State, holder: &Principal) -> Result<Duration> {
    if let Some(why) = state.records.why_departed(holder) {
        return Err(Error::bad_input(format!("{holder} has left: {why}")));
    }
    state.records.check_teams_are_known(holder).map_err(Error::BadInput)?;
    match holder.kind() {
        PrincipalKind::Service => {
            let name = holder.as_str().trim_start_matches("service:").parse()?;
            let object = state.records.objects.get(&Key::new(Kind::ServicePrincipal, None, name));
            match object.map(|object| &object.spec) {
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
