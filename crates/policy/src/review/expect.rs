//! Files of expected decisions, for a policy repository's CI.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::{
    Decision, Invalid, Problem, Question,
    load::{Source, parse_documents},
};

/// A test case for a policy: a question, and the answer that it should get.
///
/// ```text
/// {"as": "ana@acme.example", "action": "access:review", "expect": false, "why": "she is no auditor"}
/// ```
#[derive(Debug, Clone, Deserialize)]
#[serde(expecting = "a request with `expect`")]
pub struct Expectation {
    /// True if the request should be allowed.
    pub expect: bool,
    /// The author's note on why that answer is right.
    pub why: Option<String>,
    /// The request. Its fields are written beside `expect`.
    #[serde(flatten)]
    pub question: Question,
    /// Where the case is written, as `file:line`.
    #[serde(skip)]
    pub at: String,
}

/// The result of trying one [`Expectation`].
#[derive(Debug, Clone, Serialize)]
pub struct Outcome {
    /// Where the case is written, as `file:line`.
    pub at: String,
    /// The author's note on why the expected answer is right.
    pub why: Option<String>,
    /// True if the request should have been allowed.
    pub expect: bool,
    /// Whether the policy gave the expected answer.
    pub passed: bool,
    /// The answer that the policy gave, with its reasons.
    pub decision: Decision,
}

impl Expectation {
    /// Reads one JSON case a line from a `.jsonl` file, and a YAML or JSON list of cases from any other.
    ///
    /// A file with no cases is an error, since it would pass whatever the policy said.
    pub fn read(source: &Source) -> Result<Vec<Self>, Vec<Problem>> {
        let is_json_lines = source.name.to_lowercase().ends_with(".jsonl");
        let cases = if is_json_lines { Self::read_json_lines(source)? } else { Self::read_lists(source)? };

        if cases.is_empty() {
            return Err(vec![Invalid::new(format!("{} holds no cases", source.name)).into()]);
        }
        Ok(cases)
    }

    /// Reports every line that is wrong, and not only the first.
    fn read_json_lines(source: &Source) -> Result<Vec<Self>, Vec<Problem>> {
        let mut cases = Vec::new();
        let mut problems = Vec::new();
        for (index, line) in source.text.lines().enumerate() {
            if line.trim().is_empty() {
                continue;
            }
            let number = index + 1;
            match serde_json::from_str::<Self>(line) {
                Ok(case) => cases.push(case.written_at(source, number)),
                Err(error) => {
                    let invalid = Invalid::from_display(&format!("{}:{number}: {error}", source.name));
                    problems.push(Problem::from(invalid));
                }
            }
        }

        if problems.is_empty() { Ok(cases) } else { Err(problems) }
    }

    /// Each document of the file is a list of cases.
    fn read_lists(source: &Source) -> Result<Vec<Self>, Vec<Problem>> {
        let lists = parse_documents::<Vec<serde_saphyr::Spanned<Self>>>(source).map_err(|problem| vec![*problem])?;

        let mut cases = Vec::new();
        for case in lists.into_iter().flatten() {
            let line = case.referenced.line();
            cases.push(case.value.written_at(source, line));
        }
        Ok(cases)
    }

    fn written_at(self, source: &Source, line: impl Display) -> Self {
        Self { at: format!("{}:{line}", source.name), ..self }
    }

    /// Compares the decision that this case's question got with the one that it expects.
    pub fn judge(self, decision: Decision) -> Outcome {
        let passed = decision.allowed == self.expect;
        Outcome { at: self.at, why: self.why, expect: self.expect, passed, decision }
    }
}
