//! Where questions about a policy are answered: here from files, or by a server. The answers have one shape.

use std::path::PathBuf;

use anyhow::{Context as _, Result, anyhow, ensure};
use itertools::Itertools;
use jiff::Timestamp;
use keelward_policy::{
    Decision, Policy, Problem, Question,
    catalogue::Listed,
    load::Bundle,
    object::{Key, Kind},
    review::{Access, Holder},
    syntax::{Name, Principal},
};
use serde_json::{Value, json};

use super::Context;
use crate::{client::Client, input, output::each};

pub const PROBLEM: &str = "severity message hint object field position { file line column excerpt caret }";
const MATCHED: &str = "matched { binding rule deny role scope through grant }";
const HOLDING: &str = "{ binding role rule through scope within expiresAt actions }";

#[derive(clap::Args)]
pub struct Files {
    /// Answer from this policy, with no server: a file, a folder, or - for stdin
    #[arg(short, long = "filename", value_name = "FILE|DIR|-")]
    pub files: Vec<PathBuf>,
}

pub enum Desk {
    Offline(Box<(Policy, Bundle)>),
    Server(Client),
}

impl Files {
    pub async fn desk(&self, context: &Context) -> Result<Desk> {
        Ok(if self.files.is_empty() {
            Desk::Server(context.client().await?)
        } else {
            Desk::Offline(input::policy(&self.files)?.into())
        })
    }
}

fn parse(question: Value) -> Result<Question> {
    ensure!(question.get("as").is_some(), "the request does not say who asks: give `as`");
    Ok(serde_json::from_value(question)?)
}

impl Desk {
    /// Each question gets its own answer, or its own error.
    pub async fn check(&self, questions: Vec<Value>) -> Result<Vec<Result<Decision>>> {
        match self {
            Self::Offline(offline) => {
                let (policy, now) = (&offline.0, Timestamp::now());
                Ok(questions
                    .into_iter()
                    .map(|question| Ok(policy.explain(&parse(question)?.request(policy.catalogue())?, now)))
                    .collect())
            }
            Self::Server(client) => {
                let query = format!(
                    "query($questions: [JSON!]!) {{ check(questions: $questions) {{ allowed reason {MATCHED} nearestMisses requestable error }} }}"
                );
                let mut answers = Vec::new();
                for questions in questions.chunks(1000) {
                    answers.extend(each(&client.call(&query, json!({"questions": questions})).await?).map(|answer| {
                        match answer["error"].as_str() {
                            Some(error) => Err(anyhow!("{error}")),
                            None => Ok(serde_json::from_value(answer.clone())?),
                        }
                    }));
                }
                Ok(answers)
            }
        }
    }

    pub async fn who_can(&self, mut question: Value, at: Option<Timestamp>) -> Result<Vec<Holder>> {
        question["as"] = json!(Principal::first_admin());
        match self {
            Self::Offline(offline) => Ok(offline
                .0
                .who_can(&parse(question)?.request(offline.0.catalogue())?, at.unwrap_or_else(Timestamp::now))),
            Self::Server(client) => {
                let query = format!(
                    "query($question: JSON!, $at: DateTime) {{ whoCan(question: $question, at: $at) {{ principal allowed reason {MATCHED} }} }}"
                );
                client.call_as(&query, json!({"question": question, "at": at})).await
            }
        }
    }

    pub async fn access(&self, who: Option<Principal>) -> Result<Access> {
        match self {
            Self::Offline(offline) => {
                Ok(offline.0.access(&who.context("with -f, say whose access to show")?, Timestamp::now()))
            }
            Self::Server(client) => {
                let query = format!(
                    "query($who: String) {{ access(principal: $who) {{ principal locked teams allows {HOLDING} denies {HOLDING} requestable {HOLDING} }} }}"
                );
                client.call_as(&query, json!({"who": who})).await
            }
        }
    }

    pub async fn actions(&self) -> Result<Vec<Listed>> {
        match self {
            Self::Offline(offline) => Ok(offline.0.catalogue().listing()),
            Self::Server(client) => client.call_as("{ actions { name on data rules } }", json!({})).await,
        }
    }

    pub async fn warnings(&self) -> Result<Vec<Problem>> {
        match self {
            Self::Offline(offline) => Ok(offline.1.report(offline.0.warnings(Timestamp::now(), |_| true))),
            Self::Server(client) => client.call_as(&format!("{{ lint {{ {PROBLEM} }} }}"), json!({})).await,
        }
    }

    /// With their status. A name that is not found is an error.
    pub async fn objects(&self, kind: Kind, namespace: Option<Name>, name: Option<Name>) -> Result<Vec<Value>> {
        match (self, name) {
            (Self::Offline(offline), Some(name)) => {
                let key = Key::new(kind, namespace, name);
                Ok(vec![
                    offline
                        .0
                        .with_status(offline.0.objects().get(&key).with_context(|| format!("{key} does not exist"))?),
                ])
            }
            (Self::Offline(offline), None) => {
                let objects =
                    offline.0.objects().values().filter(|object| object.key.is_among(kind, namespace.as_ref()));
                Ok(objects.map(|object| offline.0.with_status(object)).collect())
            }
            (Self::Server(client), name) => {
                let query = "query($kind: String!, $namespace: String, $name: String) { objects(kind: $kind, namespace: $namespace, name: $name) { json } }";
                let objects: Vec<Value> =
                    client.call_as(query, json!({"kind": kind, "namespace": namespace, "name": name})).await?;
                Ok(objects.into_iter().map(|mut object| object["json"].take()).collect_vec())
            }
        }
    }
}
