//! `keelward check --batch`: one JSON request a line on stdin, and one decision a line on stdout.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    mem,
};

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytes;
use serde_json::{Map, Value, json};

use super::policy_source::{PolicySource, QUESTIONS_PER_REQUEST};

const MAX_LINE_BYTES: u64 = 1 << 20;
const BUFFER_BYTES: usize = 1 << 18;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Answers every line of stdin. A line that cannot be answered gets a refusal with an `error`, and fails the command.
///
/// Whenever no more input is at hand, the lines so far are answered. Another program can therefore write a request
/// and wait for its decision.
pub async fn run(source: &PolicySource) -> Result<()> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, DecodeReaderBytes::new(io::stdin()));
    let mut pending = Vec::new();
    let mut unanswered = 0;
    loop {
        let line = read_line(&mut input)?;
        let request = line.trim().trim_start_matches(BYTE_ORDER_MARK);
        if !request.is_empty() {
            pending.push(parse_request(request));
        }

        if input.buffer().is_empty() || pending.len() == QUESTIONS_PER_REQUEST {
            unanswered += print_decisions(source, mem::take(&mut pending)).await?;
        }
        if line.is_empty() {
            break;
        }
    }
    ensure!(unanswered == 0, "{unanswered} of the requests could not be answered");
    Ok(())
}

/// The next line with its line break, which is empty only at the end of the input.
fn read_line(input: &mut impl BufRead) -> Result<String> {
    let mut line = String::new();
    let length = Read::take(input, MAX_LINE_BYTES).read_line(&mut line).context("stdin is not UTF-8 text")?;
    ensure!((length as u64) < MAX_LINE_BYTES, "a request is over the limit of {} MiB", MAX_LINE_BYTES >> 20);
    Ok(line)
}

fn parse_request(line: &str) -> Result<Value> {
    let fields: Map<String, Value> = serde_json::from_str(line).context("the line is not a JSON object")?;
    Ok(Value::Object(fields))
}

/// Prints one line for each request, in order, and returns how many of them could not be answered.
async fn print_decisions(source: &PolicySource, requests: Vec<Result<Value>>) -> Result<usize> {
    let questions: Vec<Value> = requests.iter().filter_map(|request| request.as_ref().ok()).cloned().collect();
    let mut answers = source.check(questions).await?.into_iter();

    let mut text = String::new();
    let mut unanswered = 0;
    for request in requests {
        // Only the requests that could be parsed were asked, so only those take an answer.
        let answer = match request {
            Ok(_) => answers.next().unwrap_or_else(|| Err(anyhow!("the server left it unanswered"))),
            Err(error) => Err(error),
        };
        let line = match answer {
            Ok(decision) => json!(decision),
            Err(error) => {
                unanswered += 1;
                json!({"allowed": false, "error": format!("{error:#}")})
            }
        };
        text += &line.to_string();
        text.push('\n');
    }
    io::stdout().write_all(text.as_bytes())?;
    Ok(unanswered)
}
