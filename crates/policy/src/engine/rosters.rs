//! The directory, read from the other side: from a subject to the principals that it selects.

use foldhash::HashMap;

use super::directory::{Directory, SubjectId};
use crate::{Departure, syntax::Principal};

/// Those whom one subject selects, or lately did.
#[derive(Debug, Default)]
pub(crate) struct Roster {
    /// Every known principal that it selects, in no order.
    pub members: Vec<Principal>,
    pub departures: Vec<Departure>,
}

/// The roster of each subject that selects, or lately selected, anyone known.
#[derive(Debug)]
pub(crate) struct Rosters {
    by_subject: HashMap<SubjectId, Roster>,
    empty: Roster,
}

impl Rosters {
    pub fn new(directory: &Directory, departures: &[Departure]) -> Self {
        let mut by_subject: HashMap<SubjectId, Roster> = HashMap::default();
        for (principal, actor) in directory.known() {
            for &subject in &actor.subjects {
                by_subject.entry(subject).or_default().members.push(principal.clone());
            }
        }
        for departure in departures {
            if let Some(team) = directory.find(&format!("team:{}", departure.team)) {
                by_subject.entry(team).or_default().departures.push(departure.clone());
            }
        }
        Self { by_subject, empty: Roster::default() }
    }

    pub fn of(&self, subject: SubjectId) -> &Roster {
        self.by_subject.get(&subject).unwrap_or(&self.empty)
    }
}
