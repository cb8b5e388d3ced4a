//! An access review: a row for each principal and right.

use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use keelward_authority::{Error, Operation, Result, State, actions::ReviewAccess, audit::is_use_of};
use keelward_policy::{
    ClusterRef,
    object::{Key, Kind, Spec},
    review::{Entitlement, EntitlementKind, Right},
    syntax::{Name, Principal, PrincipalKind},
};
use keelward_store::audit::LastUses;
use tokio::task::block_in_place;

use crate::{audit::flush_queued_records, control::Control, people::status_of, spreadsheet::to_csv};

/// A rule with more actions than this is shown by their number.
const MOST_LISTED_ACTIONS: usize = 20;
/// A right in every one of more clusters than this is shown as `*`.
const MOST_LISTED_CLUSTERS: usize = 20;

const COLUMNS: [&str; 15] = [
    "principal",
    "status",
    "effect",
    "role",
    "rule",
    "actions",
    "scope",
    "clusters",
    "namespaces",
    "through",
    "teamSource",
    "binding",
    "limitedBy",
    "expiresAt",
    "lastUsedAt",
];

/// Who held what at one moment.
pub struct Review {
    /// That moment.
    pub at: Timestamp,
    /// The revision that was in force.
    pub revision: i64,
    /// A right may have been used before this, and show no use.
    pub uses_known_since: Option<Timestamp>,
    /// In order of principal.
    pub rows: Vec<Row>,
}

/// One principal and one rule of one binding.
pub struct Row {
    /// An ID, or a stand-in such as `*` or `team:payments`.
    pub principal: String,
    /// `active`, `pending`, `locked` or `departed`, or `anyone` for a stand-in.
    pub status: String,
    /// What they have of the right.
    pub effect: EntitlementKind,
    /// The Role, as `namespace/name`.
    pub role: String,
    /// The name of its rule.
    pub rule: String,
    /// The names of the rule's actions or, if there are many, their number.
    pub actions: String,
    /// The binding's path, with whatever narrows it.
    pub scope: String,
    /// The registered clusters in which it can hold.
    pub clusters: Vec<String>,
    /// The namespaces in which it can hold, in words.
    pub namespaces: String,
    /// The subjects of the binding that select them.
    pub through: String,
    /// What puts them in those teams.
    pub team_source: String,
    /// The RoleBinding or AccessPolicy, as `namespace/name`.
    pub binding: String,
    /// The denies on them that could take some of it away.
    pub limited_by: Vec<String>,
    /// When the binding or the grant ends.
    pub expires_at: Option<Timestamp>,
    /// When this rule last allowed them something.
    pub last_used_at: Option<Timestamp>,
    /// Whether uses are counted for it. They are not for a deny, an approver or a stand-in.
    can_be_used: bool,
}

/// The review of this moment, or of an earlier one. It takes `platform/access/review`.
pub async fn review(control: &Control, operation: &Operation, at: Option<Timestamp>) -> Result<Review> {
    let current = operation.state()?;
    let permit = ReviewAccess::permit(operation, &current)?;
    let now = Timestamp::now();
    let state = match at {
        Some(time) if time > now => return Err(Error::bad_input("a review is of the present or the past")),
        Some(time) => Arc::new(control.ledger().state_at_time(&permit, time).await?),
        None => current.shared(),
    };
    if let (Some(time), 0) = (at, state.revision) {
        return Err(Error::bad_input(format!("this server had no policy at {time}")));
    }
    flush_queued_records(control).await;
    let uses = control.store().last_uses(&permit.last_uses(), at).await?;

    let at = at.unwrap_or(now);
    let rows = block_in_place(|| {
        let clusters: Vec<ClusterRef> = state.records.clusters.values().map(|cluster| cluster.id()).collect();
        state
            .policy
            .entitlements(&clusters, at)
            .into_iter()
            .map(|entitlement| row(&state, &uses, entitlement))
            .collect()
    });
    Ok(Review { at, revision: state.revision, uses_known_since: uses.known_since.map(|since| since.min(at)), rows })
}

fn row(
    state: &State,
    uses: &LastUses,
    Entitlement { principal, kind, through, right, limited_by }: Entitlement,
) -> Row {
    let holding = &right.holding;
    let who = principal
        .parse::<Principal>()
        .ok()
        .filter(|who| !principal.contains('*') && !matches!(who.kind(), PrincipalKind::Team(_)));
    let can_be_used = who.is_some() && !matches!(kind, EntitlementKind::Deny | EntitlementKind::Approve);
    let is_of_rule = |recorded: &str| holding.actions.iter().any(|action| is_use_of(recorded, action));
    let last_used_at = if can_be_used { uses.last_use(&principal, &holding.binding, is_of_rule) } else { None };
    let teams = through.split(", ").filter_map(|subject| subject.strip_prefix("team:")?.parse::<Name>().ok());
    let team_source = teams.flat_map(|team| sources_of_team(state, who.as_ref(), &team)).unique().join(", ");
    let is_everywhere =
        right.clusters.len() > MOST_LISTED_CLUSTERS && right.clusters.len() == state.records.clusters.len();

    Row {
        status: who.map_or("anyone".into(), |who| status_of(state, &who).0.to_string()),
        principal,
        effect: kind,
        role: holding.role.clone(),
        rule: holding.rule.clone(),
        actions: describe_actions(&right),
        scope: std::iter::once(&holding.scope).chain(&holding.within).join(", "),
        clusters: if is_everywhere { vec!["*".into()] } else { right.clusters.clone() },
        namespaces: right.namespaces.clone(),
        through: right.grant.as_ref().map_or(through, |id| format!("request {id}")),
        team_source,
        binding: holding.binding.clone(),
        limited_by: limited_by.iter().map(|deny| deny.reference().to_string()).collect(),
        expires_at: holding.expires_at,
        last_used_at,
        can_be_used,
    }
}

fn describe_actions(Right { holding, .. }: &Right) -> String {
    match holding.actions.len() {
        ..=MOST_LISTED_ACTIONS => holding.actions.join(" "),
        count => format!("the {count} actions of the Role {}", holding.role),
    }
}

/// What puts someone in a team. For a stand-in, it is each mapping that could.
fn sources_of_team(state: &State, who: Option<&Principal>, team: &Name) -> Vec<String> {
    let records = &state.records;
    let mut sources = Vec::new();
    let Some(who) = who else {
        for (name, provider) in records.providers() {
            for mapping in provider.teams.iter().filter(|mapping| mapping.team == *team) {
                sources.push(format!("{name}: {} has {}", mapping.claim.as_deref().unwrap_or("groups"), mapping.value));
            }
            for pattern in &provider.team_patterns {
                if let Some(value) = pattern.value_for(team) {
                    sources.push(format!("{name}: {} has {value}", pattern.claim.as_deref().unwrap_or("groups")));
                }
            }
        }
        return sources;
    };

    let written = records.objects.get(&Key::new(Kind::Team, None, team.clone()));
    if written.is_some_and(|object| matches!(&object.spec, Spec::Team(spec) if spec.members.contains(who))) {
        sources.push(format!("Team {team}"));
    }
    if let Some(account) = records.account(who)
        && account.teams.contains(team)
    {
        sources.push(format!("{} at sign-in", account.provider));
    }
    if let Some(provisioning) = records.provisioning(who)
        && provisioning.teams.contains(team)
    {
        sources.push(format!("{} by SCIM", provisioning.provider));
    }
    sources
}

impl Review {
    /// The rows, under a line of headings. A right that shows no use says since when, because a blank would say "never".
    pub fn to_csv(&self) -> Result<String> {
        let time = |time: Timestamp| format!("{time:.0}");
        let unused = format!("none on record since {}", time(self.uses_known_since.unwrap_or(self.at)));
        let cells = |row: &Row| {
            let no_use = if row.can_be_used { unused.as_str() } else { "not counted" };
            [
                row.principal.clone(),
                row.status.clone(),
                row.effect.to_string(),
                row.role.clone(),
                row.rule.clone(),
                row.actions.clone(),
                row.scope.clone(),
                row.clusters.join(" "),
                row.namespaces.clone(),
                row.through.clone(),
                row.team_source.clone(),
                row.binding.clone(),
                row.limited_by.join(" "),
                row.expires_at.map(time).unwrap_or_default(),
                row.last_used_at.map_or(no_use.into(), time),
            ]
        };
        to_csv(std::iter::once(COLUMNS.map(String::from)).chain(self.rows.iter().map(cells)))
    }
}
