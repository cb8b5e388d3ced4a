//! Questions about a policy. Each works on files with `-f`, and otherwise asks the server.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;
use jiff::Timestamp;
use keelward_policy::{
    Decision, Matched, Policy,
    review::{Access, Expectation, Holding},
    syntax::{Pattern, Principal},
};
use serde_json::{Value, json};

use super::{
    Context,
    desk::{Desk, Files},
    question::Where,
};
use crate::{
    input::{self, moment},
    output::{Format, finding_if, say, table},
};

const LONGEST_LINE: u64 = 1 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Decide a request, and say why
    Check {
        #[arg(required_unless_present = "batch")]
        action: Option<String>,
        /// Who asks [default: you]
        #[arg(long = "as", value_name = "ID")]
        who: Option<Principal>,
        /// Read one JSON request a line from stdin, and print one decision a line
        #[arg(long, conflicts_with_all = ["action", "who", "cluster", "resource"])]
        batch: bool,
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        place: Box<Where>,
    },
    /// List who may do something, and how each has the right
    WhoCan {
        action: String,
        /// Answer for the past: a time, a date, or how long ago
        #[arg(long, value_name = "TIME", value_parser = moment)]
        at: Option<Timestamp>,
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        place: Box<Where>,
    },
    /// Show all that a principal holds, is denied, and may ask for
    Access {
        /// [default: you]
        id: Option<Principal>,
        #[command(flatten)]
        files: Files,
    },
    /// List the actions, with the Kubernetes rules that each carries
    Actions {
        /// A name, or a prefix followed by *
        pattern: Option<Pattern>,
        #[command(flatten)]
        files: Files,
    },
    /// Report what is valid, and probably not what its author meant
    Lint {
        /// Exit 1 if there is a warning
        #[arg(long)]
        strict: bool,
        #[command(flatten)]
        files: Files,
    },
    /// Check files of expected decisions
    Test {
        /// Requests that each have `expect`: a .jsonl file, or a YAML or JSON list
        #[arg(required = true)]
        cases: Vec<PathBuf>,
        #[command(flatten)]
        files: Files,
    },
    /// Print the JSON Schema of policy objects, for editors
    Schema {
        /// Print the API's GraphQL schema instead
        #[arg(long)]
        graphql: bool,
    },
}

fn how(matched: &Matched) -> String {
    let Matched { binding, rule, role, scope, through, .. } = matched;
    let grant = matched.grant.as_ref().map(|id| format!(", by request {id}")).unwrap_or_default();
    format!("{binding}: {role} (rule {rule}) at {scope}, through {through}{grant}")
}

fn explanation(decision: &Decision) -> String {
    let matched =
        decision.matched.iter().map(|found| format!("  {} {}", if found.deny { "deny " } else { "allow" }, how(found)));
    let misses = decision.nearest_misses.iter().map(|miss| format!("  nearly {miss}"));
    let offers = decision
        .requestable
        .iter()
        .map(|offer| format!("  to ask for it: keelward request create {offer} --reason \"...\""));
    [format!("{}: {}", if decision.allowed { "allowed" } else { "refused" }, decision.reason)]
        .into_iter()
        .chain(matched)
        .chain(misses)
        .chain(offers)
        .join("\n")
}

fn overview(access: &Access) -> String {
    let holding = |held: &Holding| {
        let limits = held
            .within
            .iter()
            .cloned()
            .chain(held.expires_at.map(|end| format!("until {end:.0}")))
            .map(|limit| format!(", {limit}"))
            .join("");
        let by_type = held.actions.iter().filter_map(|action| action.rsplit_once('/')).into_group_map();
        let by_verbs = by_type.into_iter().sorted().map(|(of, verbs)| (verbs.join(", "), of)).into_group_map();
        let actions =
            by_verbs.into_iter().sorted().map(|(verbs, types)| format!("\n    {verbs}: {}", types.join(" "))).join("");
        format!(
            "\n  {}: {} (rule {}) at {}{limits}, through {}{actions}",
            held.binding, held.role, held.rule, held.scope, held.through
        )
    };
    let sections = [
        ("Allowed", &access.allows),
        ("Denied, whatever else they hold", &access.denies),
        ("May ask for", &access.requestable),
    ];
    let sections = sections
        .into_iter()
        .filter(|(_, held)| !held.is_empty())
        .map(|(title, held)| format!("\n{title}:{}", held.iter().map(holding).join("")))
        .join("");
    let teams = if access.teams.is_empty() { String::new() } else { format!(", in {}", access.teams.join(", ")) };
    format!(
        "{}{teams}{}{}",
        access.principal,
        if access.locked { ", IS LOCKED" } else { "" },
        if sections.is_empty() { ", holds nothing" } else { &sections }
    )
}

/// Answers as far as the input has come, so that another program can hold a conversation with it.
async fn batch(desk: &Desk) -> Result<()> {
    let mut input = BufReader::with_capacity(1 << 18, encoding_rs_io::DecodeReaderBytes::new(io::stdin()));
    let (mut waiting, mut unanswered): (Vec<Result<Value>>, _) = (Vec::new(), 0);
    loop {
        let mut line = String::new();
        let length = input.by_ref().take(LONGEST_LINE).read_line(&mut line).context("stdin is not UTF-8 text")?;
        ensure!((length as u64) < LONGEST_LINE, "a request is over the limit of {} MiB", LONGEST_LINE >> 20);
        let line = line.trim().trim_start_matches('\u{feff}');
        waiting.extend((!line.is_empty()).then(|| {
            serde_json::from_str::<serde_json::Map<_, _>>(line)
                .map(Value::from)
                .context("the line is not a JSON object")
        }));
        if input.buffer().is_empty() || waiting.len() == 1000 {
            let mut answers = desk.check(waiting.iter().flatten().cloned().collect()).await?.into_iter();
            let mut text = String::new();
            for question in waiting.drain(..) {
                let answer = question.and_then(|_| answers.next().context("the server left it unanswered")?);
                unanswered += usize::from(answer.is_err());
                text += &answer
                    .map_or_else(
                        |error| json!({"allowed": false, "error": format!("{error:#}")}),
                        |decision| json!(decision),
                    )
                    .to_string();
                text.push('\n');
            }
            io::stdout().write_all(text.as_bytes())?;
        }
        if length == 0 {
            ensure!(unanswered == 0, "{unanswered} of the requests could not be answered");
            return Ok(());
        }
    }
}

async fn test(context: &Context, desk: &Desk, files: &[PathBuf]) -> Result<()> {
    let mut cases = Vec::new();
    for path in files {
        cases.extend(
            Expectation::read(&input::read(path)?).or_else(|problems| input::report(&problems).map(|()| Vec::new()))?,
        );
    }
    let decisions = desk.check(cases.iter().map(|case| json!(case.question)).collect()).await?;
    let outcomes: Vec<_> = cases
        .into_iter()
        .zip(decisions)
        .map(|(case, decision)| decision.with_context(|| case.at.clone()).map(|decision| case.judge(decision)))
        .try_collect()?;
    let failed = outcomes.iter().filter(|outcome| !outcome.passed).collect_vec();
    context.output.show(&outcomes, |all| {
        let failures = failed.iter().map(|outcome| {
            let why = outcome.why.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
            format!(
                "{}: expected {}{why}, but it is {}\n",
                outcome.at,
                if outcome.expect { "allowed" } else { "refused" },
                explanation(&outcome.decision)
            )
        });
        format!("{}{} passed, {} failed", failures.format(""), all.len() - failed.len(), failed.len())
    })?;
    finding_if(!failed.is_empty())
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        let output = context.output;
        match self {
            Self::Check { action: None, files, .. } => {
                ensure!(
                    !files.files.iter().any(|path| path == Path::new("-")),
                    "stdin cannot hold both the policy and the requests"
                );
                batch(&files.desk(context).await?).await
            }
            Self::Check { action: Some(action), who, files, place, .. } => {
                ensure!(who.is_some() || files.files.is_empty(), "with -f, say who asks with --as");
                let mut question = place.question(&action)?;
                who.into_iter().for_each(|who| question["as"] = json!(who));
                let decision = files
                    .desk(context)
                    .await?
                    .check(vec![question])
                    .await?
                    .pop()
                    .context("the server left it unanswered")??;
                output.show(&decision, explanation)?;
                finding_if(!decision.allowed)
            }
            Self::WhoCan { action, at, files, place } => {
                let holders = files.desk(context).await?.who_can(place.question(&action)?, at).await?;
                output.show(&holders, |holders| {
                    let why = |holder: &keelward_policy::review::Holder| {
                        if holder.allowed { holder.matched.iter().map(how).join("; ") } else { holder.reason.clone() }
                    };
                    table(
                        &["PRINCIPAL", "CAN", "HOW"],
                        holders.iter().map(|holder| {
                            [holder.principal.clone(), if holder.allowed { "yes" } else { "no" }.into(), why(holder)]
                        }),
                    )
                })
            }
            Self::Access { id, files } => output.show(&files.desk(context).await?.access(id).await?, overview),
            Self::Actions { pattern, files } => {
                let mut actions = match context.connection.is_unset() && files.files.is_empty() {
                    true => Policy::compile(Default::default(), Default::default()).catalogue().listing(),
                    false => files.desk(context).await?.actions().await?,
                };
                actions.retain(|action| pattern.as_ref().is_none_or(|pattern| pattern.matches(&action.name)));
                let row = |action: &keelward_policy::catalogue::Listed| {
                    [
                        action.name.clone(),
                        action.on.clone(),
                        if action.data { "(data action)".into() } else { action.rules.join("; ") },
                    ]
                };
                output.show(&actions, |actions| table(&["ACTION", "ON", "CARRIES"], actions.iter().map(row)))
            }
            Self::Lint { strict, files } => {
                let warnings = files.desk(context).await?.warnings().await?;
                output.show(&warnings, |warnings| warnings.iter().join("\n"))?;
                say(format!("{} warning{}", warnings.len(), if warnings.len() == 1 { "" } else { "s" }));
                finding_if(strict && !warnings.is_empty())
            }
            Self::Test { cases, files } => test(context, &files.desk(context).await?, &cases).await,
            Self::Schema { graphql: true } => Format::Text.show(&keelward_api::sdl(), Clone::clone),
            Self::Schema { graphql: false } => if output.is_for_people() { Format::Json } else { output }
                .document(&keelward_policy::object::json_schema()),
        }
    }
}
