//! A CI job's own OIDC token, exchanged for one of Keelward's, so that the job stores no secret.

use std::{net::IpAddr, time::Duration};

use jiff::Timestamp;
use keelward_authority::{Ask, Error, Result};
use keelward_policy::syntax::{Name, Principal};
use keelward_store::tokens::{Purpose, Token};

use crate::{
    Identity, Session, note_name,
    people::{account, as_text, check_required, claim},
    tokens::draft,
    unauthenticated,
};

const TOKEN_LIFE: Duration = Duration::from_secs(3600);
const ACTION: &str = "token/exchange";

impl Identity {
    pub async fn exchange(&self, provider: &Name, token: &str, client: Option<IpAddr>) -> Result<Session> {
        self.try_exchange(provider, token, client).await.map_err(|error| self.failed("", ACTION, client, error))
    }

    async fn try_exchange(&self, name: &Name, token: &str, client: Option<IpAddr>) -> Result<Session> {
        let state = self.authority.state()?;
        let found = state.records.provider(name).and_then(|spec| Some((spec, spec.exchange.as_ref()?)));
        let (spec, exchange) =
            found.ok_or_else(|| unauthenticated(format!("there is no provider {name} with `exchange`")))?;
        let claims = self.provider(spec).await?.verify(token, &exchange.audience).await?;
        let text = |name: &str| claim(&claims, name).map(as_text);
        check_required(name, &exchange.require, &claims)?;
        let username_claim = exchange.username_claim.as_deref().unwrap_or("sub");
        let user = format!("{name}:{}", text(username_claim).unwrap_or_default()).parse::<Principal>();
        let user =
            user.map_err(|_| unauthenticated(format!("the claim {username_claim:?} does not make a user name")))?;
        if state.records.locks.contains_key(&user) {
            return Err(Error::Refused(format!("{user} is locked")));
        }
        let account = account(name, spec, user.as_str(), &claims)?;

        // A signature can be rewritten and stay valid, so what is remembered is the part that it covers.
        let signed = token.rsplit_once('.').map_or(token, |(signed, _)| signed);
        let remaining =
            claims.get("exp").and_then(|exp| exp.as_f64()).unwrap_or_default() as i64 - Timestamp::now().as_second();
        if !self
            .spend(&note_name("spent", signed), Duration::from_secs(remaining.unsigned_abs().saturating_add(120)))
            .await?
        {
            return Err(unauthenticated("the token was exchanged before"));
        }
        let operation = self.authority.operation_of(user.as_str(), "exchange", client);
        let permit = operation.write(&state, Ask::own(ACTION, name)).await?;
        // Teams belong to the user. When they change, the tokens of earlier jobs end rather than gain them.
        self.set_account(&operation, &user, account, true, &permit).await?;
        let token = Token {
            description: format!("exchanged from {name}"),
            ..draft(&user, Purpose::Api, Timestamp::now() + TOKEN_LIFE)
        };
        self.single_token(&operation, &user, token, &permit).await
    }
}
