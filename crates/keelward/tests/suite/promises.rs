//! What a release has offered stays: `tests/offered.txt` lists it, and only grows.

use std::collections::BTreeSet;

use async_graphql::parser::{
    parse_schema,
    types::{FieldDefinition, InputValueDefinition, TypeKind, TypeSystemDefinition},
};
use itertools::Itertools;

use crate::kit::*;

const LIST: &str = "crates/keelward/tests/offered.txt";

#[test]
fn nothing_that_was_offered_has_gone_and_the_list_has_all_that_is_new() {
    let offered: BTreeSet<_> =
        [command_line(), graphql(), actions(), policy_fields(), chart_values(), routes_and_metrics()]
            .into_iter()
            .flatten()
            .collect();
    let listed: BTreeSet<_> =
        std::fs::read_to_string(repository().join(LIST)).unwrap().lines().map(String::from).collect();
    let gone = listed.difference(&offered).join("\n");
    assert!(gone.is_empty(), "these were offered, and must keep working:\n{gone}");

    let (new, fresh) = (offered.difference(&listed).join("\n"), concat!(env!("CARGO_TARGET_TMPDIR"), "/offered.txt"));
    std::fs::write(fresh, offered.iter().join("\n") + "\n").unwrap();
    assert!(new.is_empty(), "these are new:\n{new}\nto promise them, run: cp {fresh} {LIST}");
}

/// From a completion script, because it has hidden commands and flags too.
fn command_line() -> Vec<String> {
    let script = Run::keelward("completions elvish").ok();
    let mut lines = Vec::new();
    for block in script.split("&'keelward").skip(1) {
        let (path, candidates) = block.split_once('\'').unwrap();
        if path.split(';').any(|word| word == "help") {
            continue;
        }
        let command = path.replace(';', " ");
        let words = candidates.lines().filter_map(|line| line.trim().strip_prefix("cand ")?.split(' ').next());
        let mut flags = words.filter(|word| word.starts_with('-')).collect_vec();
        if !command.is_empty() {
            flags.retain(|flag| !["-h", "--help", "-o", "--output", "--server", "--ca-file"].contains(flag));
        }
        lines.push(format!("command keelward{command}"));
        lines.extend(flags.iter().map(|flag| format!("command keelward{command} {flag}")));

        let help = Run::keelward(&format!("{command} --help")).ok();
        let words = help.split(|c: char| !c.is_ascii_uppercase() && c != '_');
        lines.extend(words.filter(|word| word.starts_with("KEELWARD_")).map(|name| format!("variable {name}")));
    }
    lines
}

fn graphql() -> Vec<String> {
    let mut lines = Vec::new();
    for definition in parse_schema(Run::keelward("schema --graphql").ok()).unwrap().definitions {
        let TypeSystemDefinition::Type(definition) = definition else { continue };
        let name = &definition.node.name.node;
        match &definition.node.kind {
            TypeKind::Object(object) => {
                lines.extend(object.fields.iter().flat_map(|field| graphql_field(name, &field.node)));
            }
            TypeKind::InputObject(input) => {
                lines.extend(graphql_inputs(name, input.fields.iter().map(|field| &field.node).collect()));
            }
            TypeKind::Enum(choices) => {
                lines.extend(choices.values.iter().map(|value| format!("graphql {name}.{}", value.node.value.node)));
            }
            _ => lines.push(format!("graphql {name}")),
        }
    }
    lines
}

fn graphql_field(parent: &str, field: &FieldDefinition) -> Vec<String> {
    let name = format!("{parent}.{}", field.name.node);
    let mut lines = vec![format!("graphql {name}: {}", field.ty.node)];
    if ["Query", "Mutation", "Subscription"].contains(&parent) || !field.arguments.is_empty() {
        lines.extend(graphql_inputs(&name, field.arguments.iter().map(|argument| &argument.node).collect()));
    }
    lines
}

/// One line names the required inputs, so that a new one counts as a break.
fn graphql_inputs(owner: &str, inputs: Vec<&InputValueDefinition>) -> Vec<String> {
    let required = inputs.iter().filter(|input| !input.ty.node.nullable && input.default_value.is_none());
    let mut lines = vec![format!("graphql {owner} requires [{}]", required.map(|input| &input.name.node).join(", "))];
    lines.extend(inputs.iter().map(|input| format!("graphql {owner} takes {}: {}", input.name.node, input.ty.node)));
    lines
}

fn actions() -> Vec<String> {
    column(&Run::keelward("actions").json(), "/name").iter().map(|name| format!("action {name}")).collect()
}

fn policy_fields() -> Vec<String> {
    let schema: Value = serde_json::from_str(&Run::keelward("schema").ok()).unwrap();
    let mut open = vec![("Object".to_owned(), &schema)];
    open.extend(schema["definitions"].as_object().unwrap().iter().map(|(name, part)| (name.clone(), part)));
    let mut lines = Vec::new();
    while let Some((path, part)) = open.pop() {
        lines.push(format!("policy {path}"));
        for value in part["enum"].as_array().into_iter().flatten().chain(part.get("const")) {
            lines.push(format!("policy {path} = {value}"));
        }
        let fields = part["properties"].as_object().into_iter().flatten();
        open.extend(fields.map(|(field, part)| (format!("{path}.{field}"), part)));
        let choices = ["oneOf", "anyOf"].into_iter().filter_map(|word| part[word].as_array()).flatten();
        open.extend(choices.map(|choice| (path.clone(), choice)));
    }
    lines
}

fn chart_values() -> Vec<String> {
    let text = std::fs::read_to_string(repository().join("deploy/chart/values.yaml")).unwrap();
    let values: Value = serde_saphyr::from_str(&text).unwrap();
    let (mut open, mut lines) = (vec![(String::new(), &values)], Vec::new());
    while let Some((path, value)) = open.pop() {
        match value.as_object() {
            Some(fields) if !fields.is_empty() => {
                open.extend(fields.iter().map(|(field, value)| (format!("{path}.{field}"), value)));
            }
            _ => lines.push(format!("chart {path}")),
        }
    }
    lines
}

fn routes_and_metrics() -> Vec<String> {
    let server = Server::start("");
    let admin = server.admin();
    admin.run("whoami").ok();
    let scrape = admin.http("GET /metrics").text;
    let metrics = scrape.lines().filter_map(|line| line.strip_prefix("# TYPE ")).map(|line| format!("metric {line}"));
    keelward_api::ROUTES.iter().map(|(path, _)| format!("route {path}")).chain(metrics).collect()
}
