//! One policy and its requests, in no engine's language.

use rand::{RngExt, SeedableRng, rngs::StdRng};

pub const PEOPLE: usize = 5_000;
pub const TEAMS: usize = 1_000;
pub const NAMESPACES: usize = 1_000;
const TEAMS_EACH: usize = 5;
const DENIES: f64 = 0.02;

pub const ACTIONS: [&str; 8] = [
    "k8s/pods/read",
    "k8s/pods/logs",
    "k8s/deployments/read",
    "k8s/deployments/write",
    "k8s/deployments/scale",
    "k8s/configmaps/write",
    "k8s/pods/exec",
    "k8s/secrets/reveal",
];

#[derive(Clone, Copy)]
pub struct Role {
    pub name: &'static str,
    /// It holds this many of the first [`ACTIONS`].
    reach: usize,
}

pub const ROLES: [Role; 3] =
    [Role { name: "observer", reach: 3 }, Role { name: "developer", reach: 6 }, Role { name: "operator", reach: 8 }];

impl Role {
    pub fn actions(self) -> &'static [&'static str] {
        &ACTIONS[..self.reach]
    }
}

pub struct Binding {
    pub team: usize,
    pub namespace: usize,
    pub role: Role,
    pub deny: bool,
}

pub struct Ask {
    pub person: usize,
    pub action: &'static str,
    pub namespace: usize,
    /// The answer that every engine must give.
    pub allowed: bool,
}

pub struct World {
    pub teams_of: Vec<Vec<usize>>,
    /// Dealt to the teams in turn.
    pub bindings: Vec<Binding>,
}

impl World {
    pub fn new(bindings: usize) -> Self {
        let mut rng = StdRng::seed_from_u64(1);
        let teams_of = (0..PEOPLE).map(|_| rand::seq::index::sample(&mut rng, TEAMS, TEAMS_EACH).into_vec()).collect();
        let bindings = (0..bindings).map(|index| Binding {
            team: index % TEAMS,
            namespace: rng.random_range(0..NAMESPACES),
            role: ROLES[rng.random_range(0..ROLES.len())],
            deny: rng.random_bool(DENIES),
        });
        Self { teams_of, bindings: bindings.collect() }
    }

    /// The indexes of the bindings that name one of the person's teams.
    pub fn bindings_of(&self, person: usize) -> impl Iterator<Item = usize> {
        self.teams_of[person].iter().flat_map(move |&team| (team..self.bindings.len()).step_by(TEAMS))
    }

    /// Three in four go where the caller has a binding. Uniform ones would nearly all be refused at a glance.
    pub fn asks(&self, count: usize) -> Vec<Ask> {
        let mut rng = StdRng::seed_from_u64(2);
        let ask = |_| {
            let person = rng.random_range(0..PEOPLE);
            let action = ACTIONS[rng.random_range(0..ACTIONS.len())];
            let mut own: Vec<&Binding> = self.bindings_of(person).map(|index| &self.bindings[index]).collect();
            let namespace = if !own.is_empty() && rng.random_bool(0.75) {
                own[rng.random_range(0..own.len())].namespace
            } else {
                rng.random_range(0..NAMESPACES)
            };
            own.retain(|binding| binding.namespace == namespace && binding.role.actions().contains(&action));
            Ask { person, action, namespace, allowed: !own.is_empty() && own.iter().all(|binding| !binding.deny) }
        };
        (0..count).map(ask).collect()
    }
}

pub fn email(person: usize) -> String {
    format!("person-{person}@acme.example")
}
