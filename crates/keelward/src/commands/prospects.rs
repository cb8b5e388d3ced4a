//! What to tell someone who has no cluster, or no namespace, to work in.
use anyhow::Result;
use itertools::Itertools;

use crate::{
    client::{Client, graphql::clusters::OwnCluster},
    output::Cell,
};

const MOST_OFFERS_NAMED: usize = 10;

/// Says so, and what they may ask for. It is `None` if they have somewhere to work.
pub async fn of_caller(client: &Client, own: &[OwnCluster]) -> Result<Option<String>> {
    if own.iter().any(|cluster| cluster.holds_namespace) {
        return Ok(None);
    }
    let me = client.me().await?;
    if let Some(limit) = &me.only {
        let nothing = format!("with --only {}, a token of yours has no right in any cluster", limit.to_string().cell());
        return Ok(if own.is_empty() { Some(nothing) } else { None });
    }

    let who = me.principal.cell();
    let offers = client.offers().await?;
    let lack = match (own.is_empty(), offers.is_empty()) {
        (false, true) => return Ok(None),
        (true, _) if me.is_admin => {
            return Ok(Some("no cluster is registered yet; add one with `keelward cluster add`".into()));
        }
        (true, true) => {
            let teams = if me.teams.is_empty() { "no team".into() } else { format!("the teams {}", me.teams.cell()) };
            return Ok(Some(format!("{who} has no right in any cluster, and nothing to ask for. You are in {teams}")));
        }
        (true, false) => "has no right in any cluster",
        (false, false) => "holds no namespace yet",
    };
    let named = offers.iter().take(MOST_OFFERS_NAMED).map(|offer| {
        format!(
            "\n  keelward request create {} --reason \"...\"    # {} in {}",
            offer.policy.cell(),
            offer.role.cell(),
            offer.scope.cell()
        )
    });
    let more = if offers.len() > MOST_OFFERS_NAMED { "\n`keelward request offers` lists the rest" } else { "" };
    Ok(Some(format!("{who} {lack}, and may ask for:{}{more}", named.format(""))))
}
