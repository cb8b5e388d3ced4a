//! The world as Keelward's YAML: a resource group a namespace, and a RoleBinding a binding.

use anyhow::{Result, anyhow, ensure};
use keelward_policy::{
    Facts, Place, Policy, Question, Request, Subject,
    load::{Bundle, Source},
};

use crate::world::{Ask, Binding, NAMESPACES, ROLES, TEAMS, World, email};

pub fn text(world: &World) -> String {
    let mut text = String::new();
    let mut add = |kind: &str, name: &str, spec: &str| {
        text +=
            &format!("---\napiVersion: keelward.dev/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n");
    };
    add("Boundary", "acme", "description: Everything");
    for index in 0..NAMESPACES {
        add("ResourceGroup", &format!("ns-{index}"), &format!("boundary: acme, namespaces: [ns-{index}]"));
    }
    for role in ROLES {
        add("Role", role.name, &format!("rules: [{{name: all, actions: [{}]}}]", role.actions().join(", ")));
    }
    let mut members = vec![Vec::new(); TEAMS];
    for (person, teams) in world.teams_of.iter().enumerate() {
        teams.iter().for_each(|&team| members[team].push(email(person)));
    }
    for (team, members) in members.iter().enumerate() {
        add("Team", &format!("team-{team}"), &format!("members: [{}]", members.join(", ")));
    }
    for (index, Binding { team, namespace, role, deny }) in world.bindings.iter().enumerate() {
        let role = role.name;
        let spec =
            format!("role: {role}, scope: /acme/ns-{namespace}, subjects: {{teams: [team-{team}]}}, deny: {deny}");
        add("RoleBinding", &format!("binding-{index}"), &spec);
    }
    text
}

pub fn load(text: &str) -> Result<Policy> {
    let bundle = Bundle::load(vec![Source::new("policy.yaml", text)]);
    ensure!(bundle.is_whole(), "the policy does not load: {:?}", bundle.report([]).first());
    let policy = Policy::compile(bundle.objects, Facts::default());
    ensure!(policy.errors().is_empty(), "the policy does not compile: {:?}", policy.errors().first());
    Ok(policy)
}

pub fn question(ask: &Ask) -> Result<Question> {
    let place = Place {
        cluster: "prod".into(),
        namespace: Some(format!("ns-{}", ask.namespace)),
        name: Some("web".into()),
        ..Place::default()
    };
    Ok(Question {
        principal: email(ask.person).parse()?,
        action: ask.action.into(),
        resource: Some(Subject::Kubernetes(place)),
        target: None,
    })
}

pub fn requests<'a>(policy: &Policy, questions: &'a mut [Question]) -> Result<Vec<Request<'a>>> {
    questions.iter_mut().map(|question| question.request(policy.catalogue()).map_err(|error| anyhow!(error))).collect()
}
