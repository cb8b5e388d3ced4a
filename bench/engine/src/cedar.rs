//! The world in Cedar: a policy a binding. It is all in the policy's head, which Cedar tests fastest.

use std::collections::HashSet;

use anyhow::{Context as _, Result};
use cedar_policy::{
    Authorizer, Context, Decision, Entities, Entity, EntityId, EntityTypeName, EntityUid, PolicyId, PolicySet, Request,
};

use crate::world::{ACTIONS, Ask, Binding, ROLES, World, email};

pub fn text(world: &World) -> String {
    let policy = |Binding { team, namespace, role, deny }: &Binding| {
        let (effect, role) = (if *deny { "forbid" } else { "permit" }, role.name);
        format!(
            "{effect}(principal in Team::\"team-{team}\", action in Action::\"{role}\", \
             resource == Namespace::\"ns-{namespace}\");\n"
        )
    };
    world.bindings.iter().map(policy).collect()
}

fn uid(of: &EntityTypeName, id: impl AsRef<str>) -> EntityUid {
    EntityUid::from_type_name_and_id(of.clone(), EntityId::new(id))
}

pub struct Cedar {
    pub policies: PolicySet,
    entities: Entities,
    authorizer: Authorizer,
}

impl Cedar {
    pub fn load(text: &str, world: &World) -> Result<Self> {
        let user: EntityTypeName = "User".parse()?;
        let team: EntityTypeName = "Team".parse()?;
        let action: EntityTypeName = "Action".parse()?;
        let people = world.teams_of.iter().enumerate().map(|(person, teams)| {
            let teams: HashSet<_> = teams.iter().map(|index| uid(&team, format!("team-{index}"))).collect();
            Entity::new_no_attrs(uid(&user, email(person)), teams)
        });
        let actions = ACTIONS.iter().map(|name| {
            let roles = ROLES.iter().filter(|role| role.actions().contains(name));
            Entity::new_no_attrs(uid(&action, name), roles.map(|role| uid(&action, role.name)).collect())
        });
        let entities = Entities::from_entities(people.chain(actions), None)?;
        Ok(Self { policies: text.parse()?, entities, authorizer: Authorizer::new() })
    }

    /// Only the policies that name the person's teams, as an index in front of Cedar would choose them.
    pub fn slice(&self, world: &World, person: usize) -> Result<PolicySet> {
        let mut slice = PolicySet::new();
        for index in world.bindings_of(person) {
            let policy = self.policies.policy(&PolicyId::new(format!("policy{index}")));
            slice.add(policy.context("Cedar no longer numbers its policies in order")?.clone())?;
        }
        Ok(slice)
    }

    pub fn allows(&self, request: &Request, policies: &PolicySet) -> bool {
        self.authorizer.is_authorized(request, policies, &self.entities).decision() == Decision::Allow
    }
}

pub fn request(ask: &Ask) -> Result<Request> {
    let principal = uid(&"User".parse()?, email(ask.person));
    let action = uid(&"Action".parse()?, ask.action);
    let resource = uid(&"Namespace".parse()?, format!("ns-{}", ask.namespace));
    Ok(Request::new(principal, action, resource, Context::empty(), None)?)
}
