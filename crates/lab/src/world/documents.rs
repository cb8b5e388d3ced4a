//! Short ways to write a policy's objects in a test.

use serde_json::{Value, json};

/// A whole policy object, from its kind, name and spec.
pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "keelward.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Expands lines of `Kind name {spec}` into YAML documents. Blank lines are skipped.
///
/// ```text
/// Boundary acme {}
/// Team sre {members: [ana@x.example]}
/// ```
pub fn short(lines: &str) -> String {
    lines.lines().map(str::trim).filter(|line| !line.is_empty()).map(expand_line).collect()
}

fn expand_line(line: &str) -> String {
    let words: Vec<&str> = line.splitn(3, ' ').collect();
    let [kind, name, spec] = words[..] else { panic!("{line}") };
    format!("---\napiVersion: keelward.dev/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {spec}\n")
}
