//! Where questions about a policy are answered: here, from local files, or by a server.
//!
//! Both give their answers in the same types, so a command prints the same in either case.

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use jiff::Timestamp;
use keelward_policy::{
    Decision, Policy, Problem, Question,
    catalogue::Listed,
    object::{Key, Kind},
    review::{Access, Holder},
    routes::WithRoutes,
    syntax::{Name, Principal},
};
use serde_json::{Value, json};

use super::Context;
use crate::{
    client::Client,
    input::{self, LoadedPolicy},
};

/// How many questions are sent to a server in one request.
pub const QUESTIONS_PER_REQUEST: usize = 1000;

// The `-f` flag of a command that can work without a server.
#[derive(clap::Args)]
pub struct Files {
    /// Answer from this policy, with no server: a file, a folder, or - for stdin
    #[arg(short, long = "filename", value_name = "FILE|DIR|-")]
    pub files: Vec<PathBuf>,
}

/// The policy that a command asks about.
pub enum PolicySource {
    /// A policy that was loaded from the files given with `-f`.
    Local(Box<LoadedPolicy>),
    /// The policy in force on a server.
    Server(Client),
}

impl Files {
    /// Loads the files if any were given, and otherwise gets ready to ask the server.
    pub async fn open(&self, context: &Context) -> Result<PolicySource> {
        if self.files.is_empty() {
            Ok(PolicySource::Server(context.client().await?))
        } else {
            Ok(PolicySource::Local(Box::new(input::load_policy(&self.files)?)))
        }
    }
}

impl PolicySource {
    /// Decides questions, in order. Each gets its own answer or its own error.
    ///
    /// A question stays JSON until it is decided, since a server fills in what it leaves out, such as who asks.
    pub async fn check(&self, questions: Vec<Value>) -> Result<Vec<Result<Decision>>> {
        let answers = self.check_with_routes(questions).await?;
        Ok(answers.into_iter().map(|found| Ok(found?.answer)).collect())
    }

    /// The same, with the indirect routes around each refusal of a Secret.
    pub async fn check_with_routes(&self, questions: Vec<Value>) -> Result<Vec<Result<WithRoutes<Decision>>>> {
        match self {
            Self::Local(local) => {
                let now = Timestamp::now();
                Ok(questions.into_iter().map(|question| decide(&local.policy, question, now)).collect())
            }
            Self::Server(client) => {
                let mut answers = Vec::new();
                for chunk in questions.chunks(QUESTIONS_PER_REQUEST) {
                    answers.extend(client.check(chunk).await?);
                }
                Ok(answers)
            }
        }
    }

    /// Everyone for whom a binding allows the question or who has an indirect route, at present or `at` another time.
    pub async fn who_can(&self, mut question: Value, at: Option<Timestamp>) -> Result<Vec<WithRoutes<Holder>>> {
        // A question must say who asks, although that plays no part here.
        question["as"] = json!(Principal::first_admin());
        match self {
            Self::Local(local) => {
                let mut question = parse_question(question)?;
                let request = question.request(local.policy.catalogue())?;
                Ok(local.policy.who_can_with_routes(&request, at.unwrap_or_else(Timestamp::now)))
            }
            Self::Server(client) => client.who_can(question, at).await,
        }
    }

    /// All that a principal holds, is denied, and may ask for. On a server, the default is the caller.
    pub async fn access(&self, who: Option<Principal>) -> Result<Access> {
        match self {
            Self::Local(local) => {
                let who = who.context("with -f, say whose access to show")?;
                Ok(local.policy.access(&who, Timestamp::now()))
            }
            Self::Server(client) => client.access(who.as_ref().map(Principal::as_str)).await,
        }
    }

    /// Every action that the policy knows.
    pub async fn actions(&self) -> Result<Vec<Listed>> {
        match self {
            Self::Local(local) => Ok(local.policy.catalogue().listing()),
            Self::Server(client) => client.actions().await,
        }
    }

    /// What is valid in the policy, and probably not what its author meant.
    pub async fn warnings(&self) -> Result<Vec<Problem>> {
        match self {
            Self::Local(local) => {
                let warnings = local.policy.warnings(Timestamp::now(), |_| true);
                Ok(local.bundle.report(warnings))
            }
            Self::Server(client) => client.lint().await,
        }
    }

    /// The objects of a kind, or just the named one, each with its status. A name that is not found is an error.
    pub async fn objects(&self, kind: Kind, namespace: Option<Name>, name: Option<Name>) -> Result<Vec<Value>> {
        match self {
            Self::Local(local) => local_objects(&local.policy, kind, namespace, name),
            Self::Server(client) => client.objects(&kind.to_string(), namespace.as_deref(), name.as_deref()).await,
        }
    }
}

fn parse_question(question: Value) -> Result<Question> {
    ensure!(question.get("as").is_some(), "the request does not say who asks: give `as`");
    Ok(serde_json::from_value(question)?)
}

fn decide(policy: &Policy, question: Value, now: Timestamp) -> Result<WithRoutes<Decision>> {
    let mut question = parse_question(question)?;
    let request = question.request(policy.catalogue())?;
    Ok(policy.explain_with_routes(&request, now))
}

fn local_objects(policy: &Policy, kind: Kind, namespace: Option<Name>, name: Option<Name>) -> Result<Vec<Value>> {
    if let Some(name) = name {
        let key = Key::new(kind, namespace, name);
        let object = policy.objects().get(&key).with_context(|| format!("{key} does not exist"))?;
        return Ok(vec![policy.with_status(object)]);
    }
    let objects = policy.objects().values().filter(|object| object.key.is_among(kind, namespace.as_ref()));
    Ok(objects.map(|object| policy.with_status(object)).collect())
}
