//! Pods as the API server prints them. What kubectl shows as a pod's status is in no field of the pod: the API server
//! works it out, by rules that change with its version.

use keelward_authority::{Error, Result};
use keelward_kubernetes::collection::Collection;
use serde::Deserialize;
use serde_json::{Map, Value};

/// The field that is added to such an object. It holds each cell of the object's row, by the name of its column.
pub const PRINTED: &str = "printed";

/// How to ask for a collection.
pub(super) struct Form {
    pub media_type: &'static str,
    /// What to add to the query.
    pub parameters: &'static [(&'static str, &'static str)],
    pub is_table: bool,
}

impl Form {
    pub fn of(collection: &Collection) -> Self {
        if collection.api_version == "v1" && collection.plural == "pods" {
            let media_type = "application/json;as=Table;v=v1;g=meta.k8s.io";
            return Self { media_type, parameters: &[("includeObject", "Object")], is_table: true };
        }
        Self { media_type: "application/json", parameters: &[], is_table: false }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Table {
    column_definitions: Option<Vec<Column>>,
    rows: Option<Vec<Row>>,
}

#[derive(Deserialize)]
struct Column {
    name: String,
}

#[derive(Deserialize)]
struct Row {
    cells: Vec<Value>,
    object: Map<String, Value>,
}

/// Reads the tables of one list or watch. A watch names its columns only in its first.
#[derive(Default)]
pub(super) struct TableReader {
    columns: Vec<String>,
}

impl TableReader {
    /// The object of each row, with its cells under [`PRINTED`].
    pub fn objects_in(&mut self, table: Value) -> Result<Vec<Value>> {
        let table: Table = serde_json::from_value(table)
            .map_err(|_| Error::Unavailable("the cluster's table of pods cannot be read".into()))?;
        if let Some(columns) = table.column_definitions.filter(|columns| !columns.is_empty()) {
            self.columns = columns.into_iter().map(|column| column.name).collect();
        }
        let mut objects = Vec::new();
        for Row { cells, mut object } in table.rows.unwrap_or_default() {
            object.insert(PRINTED.into(), Value::Object(self.columns.iter().cloned().zip(cells).collect()));
            objects.push(object.into());
        }
        Ok(objects)
    }
}
