//! The world in Casbin: a line a binding, with teams and Roles as its two role graphs.

use ::casbin::{CoreApi, DefaultModel, Enforcer, StringAdapter};
use anyhow::Result;

use crate::world::{Ask, Binding, ROLES, World, email};

/// The matcher puts its cheapest and most selective test first, as Casbin advises.
const MODEL: &str = "
[request_definition]
r = sub, ns, act
[policy_definition]
p = sub, ns, role, eft
[role_definition]
g = _, _
g2 = _, _
[policy_effect]
e = some(where (p.eft == allow)) && !some(where (p.eft == deny))
[matchers]
m = r.ns == p.ns && g(r.sub, p.sub) && g2(r.act, p.role)
";

pub struct Casbin(Enforcer);

impl Casbin {
    pub fn load(world: &World) -> Result<Self> {
        let mut lines = Vec::new();
        for Binding { team, namespace, role, deny } in &world.bindings {
            let effect = if *deny { "deny" } else { "allow" };
            lines.push(format!("p, team-{team}, ns-{namespace}, {}, {effect}", role.name));
        }
        for (person, teams) in world.teams_of.iter().enumerate() {
            lines.extend(teams.iter().map(|team| format!("g, {}, team-{team}", email(person))));
        }
        for role in ROLES {
            lines.extend(role.actions().iter().map(|action| format!("g2, {action}, {}", role.name)));
        }
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        let model = runtime.block_on(DefaultModel::from_str(MODEL))?;
        Ok(Self(runtime.block_on(Enforcer::new(model, StringAdapter::new(lines.join("\n"))))?))
    }

    pub fn allows(&self, [person, namespace, action]: &[String; 3]) -> bool {
        self.0.enforce((person, namespace, action)).expect("the request fits the model")
    }
}

pub fn request(ask: &Ask) -> [String; 3] {
    [email(ask.person), format!("ns-{}", ask.namespace), ask.action.into()]
}
