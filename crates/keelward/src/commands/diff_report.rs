//! The result of `keelward diff`, written for people: as plain text, or as Markdown for a pull request.

use std::collections::BTreeMap;

use itertools::Itertools;
use keelward_policy::review::{RbacChange, Shift};

use crate::{
    client::graphql::impact::{Impact, ObjectDiff, ReplayDifference},
    output::{Cell, one_line},
};

/// How many names of a list are written out. The rest are counted.
const NAMES_SHOWN: usize = 8;

/// Writes the report.
pub struct Report {
    /// Whether to write Markdown in place of plain text.
    pub markdown: bool,
}

impl Report {
    /// The whole report, with a section for each part of the impact.
    pub fn render(&self, impact: &Impact) -> String {
        let shifts = impact.shifts.iter().map(|shift| self.shift_entry(shift)).collect_vec();
        let mut sections =
            vec![self.objects(&impact.objects), self.section("Access", shifts, "nobody gains or loses anything")];

        if !impact.rbac.is_empty() {
            sections.push(self.section("Cluster RBAC", self.rbac_entries(&impact.rbac), ""));
        }
        if let Some(differences) = &impact.replay {
            let entries = differences.iter().map(|difference| self.replay_entry(difference)).collect_vec();
            sections.push(self.section("Recorded requests", entries, "none would have gone the other way"));
            if impact
                .objects
                .iter()
                .filter_map(|change| change.diff.as_ref())
                .any(|diff| diff.contains("closeIndirectRoutes"))
            {
                sections.push(
                    "The log has no pod specs, so the replay leaves out what closeIndirectRoutes would refuse.".into(),
                );
            }
        }
        sections.join("\n\n")
    }

    /// The section on the objects that change.
    pub fn objects(&self, changes: &[ObjectDiff]) -> String {
        self.section("Objects", changes.iter().map(|change| self.object_entry(change)).collect(), "nothing changes")
    }

    /// A title and its entries, each of which may have several lines.
    fn section(&self, title: &str, mut entries: Vec<String>, when_empty: &str) -> String {
        if entries.is_empty() {
            entries.push(when_empty.to_owned());
        }
        if self.markdown {
            let list = entries.iter().map(|entry| format!("- {}", entry.replace('\n', "\n  "))).join("\n");
            format!("### {title}\n\n{list}")
        } else {
            let list = entries.iter().map(|entry| format!("  {}", entry.replace('\n', "\n    "))).join("\n");
            format!("{title}\n{list}")
        }
    }

    fn object_entry(&self, change: &ObjectDiff) -> String {
        let unified = change.diff.as_deref().unwrap_or_default();
        let mut diff = unified.lines().filter(|line| !line.starts_with("@@")).join("\n");
        if self.markdown {
            let fence = fence_for(&diff, 3);
            diff = format!("{fence}diff\n{diff}\n{fence}");
        }

        let entry = format!("{} {}\n{diff}", change.verb.cell(), self.name(&change.object.cell()));
        entry.trim_end().to_owned()
    }

    fn shift_entry(&self, shift: &Shift) -> String {
        let mut verb = String::from(if shift.gained { "gain" } else { "lose" });
        if shift.principals.len() == 1 {
            verb.push('s');
        }
        if self.markdown {
            verb = format!("**{verb}**");
        }
        format!(
            "{} {verb} {}\nin {}",
            self.names(&shift.principals),
            self.names(&shift.actions),
            self.names(&shift.places)
        )
    }

    /// One entry for each cluster and verb.
    fn rbac_entries(&self, changes: &[RbacChange]) -> Vec<String> {
        let mut grouped: BTreeMap<(&str, &str), Vec<String>> = BTreeMap::new();
        for change in changes {
            grouped.entry((change.cluster.as_str(), change.verb.as_str())).or_default().push(change.object.clone());
        }
        grouped
            .into_iter()
            .map(|((cluster, verb), objects)| format!("{}: {verb} {}", self.name(cluster), self.names(&objects)))
            .collect()
    }

    fn replay_entry(&self, difference: &ReplayDifference) -> String {
        let principal = self.name(&difference.principal.cell());
        let outcome = if difference.allowed { "allowed" } else { "refused" };
        let times = match difference.count.0 {
            1 => "once".to_owned(),
            count => format!("{count} times"),
        };
        let action = self.name(&difference.action.cell());

        let mut entry = format!("{principal} would have been {outcome} {times}: {action}");
        if !difference.place.is_empty() {
            entry += &format!(" in {}", self.name(&difference.place));
        }
        entry
    }

    fn names(&self, names: &[String]) -> String {
        let shown = names.iter().take(NAMES_SHOWN).map(|name| self.name(name)).join(", ");
        if names.len() > NAMES_SHOWN { format!("{shown} and {} more", names.len() - NAMES_SHOWN) } else { shown }
    }

    /// In Markdown a name is written as code, so that nothing in it is taken for markup.
    fn name(&self, name: &str) -> String {
        let text = one_line(name);
        if !self.markdown {
            return text;
        }
        if text.contains('`') {
            let fence = fence_for(name, 1);
            return format!("{fence} {text} {fence}");
        }
        format!("`{text}`")
    }
}

/// More backticks than the text has in a row, so that the text cannot close the fence and go on as markup.
fn fence_for(text: &str, shortest: usize) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(shortest.max(longest_run + 1))
}
