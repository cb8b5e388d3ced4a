//! Files of expected decisions, for a policy repository's CI.

use serde::{Deserialize, Serialize};

use crate::{
    Decision, Invalid, Problem, Question,
    load::{Source, parse_documents},
};

#[derive(Debug, Clone, Deserialize)]
#[serde(expecting = "a request with `expect`")]
pub struct Expectation {
    pub expect: bool,
    pub why: Option<String>,
    #[serde(flatten)]
    pub question: Question,
    /// `file:line`.
    #[serde(skip)]
    pub at: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct Outcome {
    pub at: String,
    pub why: Option<String>,
    pub expect: bool,
    pub passed: bool,
    pub decision: Decision,
}

impl Expectation {
    /// Reads one JSON case a line from a `.jsonl` file, and a YAML or JSON list of cases from any other.
    pub fn read(source: &Source) -> Result<Vec<Self>, Vec<Problem>> {
        let place = |case: Self, line| Self { at: format!("{}:{line}", source.name), ..case };
        let (cases, problems): (Vec<_>, Vec<Invalid>) = if source.name.to_lowercase().ends_with(".jsonl") {
            let lines = (1..).zip(source.text.lines()).filter(|(_, line)| !line.trim().is_empty());
            itertools::Itertools::partition_result(lines.map(|(number, line)| {
                let invalid = |error| Invalid::from_display(&format!("{}:{number}: {error}", source.name));
                serde_json::from_str(line).map(|case| place(case, number)).map_err(invalid)
            }))
        } else {
            let lists =
                parse_documents::<Vec<serde_saphyr::Spanned<Self>>>(source).map_err(|problem| vec![*problem])?;
            (lists.into_iter().flatten().map(|case| place(case.value, case.referenced.line())).collect(), Vec::new())
        };
        match (cases.is_empty(), problems.is_empty()) {
            (_, false) => Err(problems.into_iter().map(Into::into).collect()),
            (true, _) => Err(vec![Invalid::new(format!("{} holds no cases", source.name)).into()]),
            _ => Ok(cases),
        }
    }

    pub fn judge(self, decision: Decision) -> Outcome {
        Outcome { at: self.at, why: self.why, expect: self.expect, passed: decision.allowed == self.expect, decision }
    }
}
