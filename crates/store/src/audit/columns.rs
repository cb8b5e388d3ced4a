//! The columns that repeat fields of a record's body, so that filters can read them.

use keelward_authority::audit::Record;

use crate::sql::without_nul;

/// Those columns of one row. The MAC covers only the body, so verification compares them with it.
#[derive(PartialEq, Eq)]
pub(super) struct FilterColumns {
    pub time: i64,
    pub principal: String,
    pub cluster: String,
    pub action: String,
    pub outcome: String,
}

impl From<&Record> for FilterColumns {
    fn from(record: &Record) -> Self {
        Self {
            time: record.time.as_millisecond(),
            principal: without_nul(&record.principal),
            cluster: without_nul(&record.cluster),
            action: without_nul(&record.action),
            outcome: record.outcome.as_str().into(),
        }
    }
}
