//! A watch of a portion: the events of its parts, as they come.
//!
//! The events of one object keep their order. It ends as soon as any part does, because it would otherwise go on and
//! miss that part's events.

use std::future::ready;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use http::{Response, StatusCode};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use keelward_authority::{Error, Result, Sequel};
use keelward_fleet::{Body, BoxError};
use keelward_kubernetes::request::is_true;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    parts::{MOST_IN_FLIGHT, Part, Parts, unreadable},
    version,
};
use crate::{bodies, reply};

/// Each part is a watch of its own in the cluster.
const MOST_PARTS: usize = 500;

/// Opens every part. If that works, it also returns what is needed to record the end of the watch.
pub(super) async fn open(parts: &Parts<'_>) -> Result<(Response<Body>, Option<Sequel>)> {
    if parts.all.len() > MOST_PARTS {
        let count = parts.all.len();
        return Err(Error::BadInput(format!(
            "this would watch {count} namespaces one by one, and the limit is {MOST_PARTS}; use -n"
        )));
    }
    let sends_initial_events = parts.parameter("sendInitialEvents")?.is_some_and(|value| is_true(&value));
    let mut paging = Vec::new();
    if let Some(asked) = parts.parameter("resourceVersion")? {
        let (version, digest) = version::split(&asked);
        let begins_with_every_object = version == "0" || sends_initial_events;
        if !begins_with_every_object && digest != Some(&parts.digest) {
            return Ok((version::expired_watch(), None));
        }
        paging.push(("resourceVersion", version.to_owned()));
    }
    if let Some(rule) = parts.parameter("resourceVersionMatch")? {
        paging.push(("resourceVersionMatch", rule));
    }

    let paging = &paging;
    let opening = stream::iter(0..parts.all.len()).map(|position| parts.send(&parts.all[position], paging));
    let opened: Vec<_> = opening.buffered(MOST_IN_FLIGHT).boxed().try_collect().await?;
    let mut streams = Vec::new();
    let mut first_record = None;
    for (position, (response, record)) in opened.into_iter().enumerate() {
        if !response.status().is_success() {
            return Ok((response, None));
        }
        first_record.get_or_insert(record);
        let lines = bodies::lines(response.into_body()).map(move |line| Some((position, line)));
        streams.push(lines.chain(stream::once(ready(None))).boxed());
    }

    let mut merger = Merger::new(parts.all.clone(), sends_initial_events);
    let until_a_part_ends = stream::select_all(streams).take_while(|line| ready(line.is_some())).filter_map(ready);
    let frames = until_a_part_ends.filter_map(move |(position, line)| {
        let merged = line.and_then(|line| merger.pass(position, &line).map_err(BoxError::from));
        ready(merged.transpose().map(|line| line.map(Frame::data)))
    });
    let response = reply::response(StatusCode::OK, "application/json", Vec::new());
    Ok((response.map(|_| StreamBody::new(frames).boxed_unsync()), first_record))
}

/// One line of a watch.
#[derive(Serialize, Deserialize)]
struct Event<Object> {
    r#type: String,
    object: Object,
}

/// As much of an event's object as says whether it is a Table.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Kind {
    kind: String,
    api_version: String,
}

/// The Table of an event, which has one row. Only the first of a watch has the columns.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Table {
    kind: String,
    api_version: String,
    metadata: Box<RawValue>,
    column_definitions: Option<Box<RawValue>>,
    rows: [Box<RawValue>; 1],
}

/// Decides which events of the parts the client gets.
struct Merger {
    parts: Vec<Part>,
    /// For each part, whether it is still sending the objects that were there when the watch began.
    is_initialising: Vec<bool>,
    /// The columns of a Table whose row was hidden. They go with the next row that is shown.
    unsent_columns: Option<Box<RawValue>>,
}

impl Merger {
    fn new(parts: Vec<Part>, sends_initial_events: bool) -> Self {
        Self { is_initialising: vec![sends_initial_events; parts.len()], parts, unsent_columns: None }
    }

    /// The line that the client gets for one line of a part, if any.
    fn pass(&mut self, position: usize, line: &[u8]) -> Result<Option<Bytes>> {
        let event: Event<&RawValue> = serde_json::from_slice(line).map_err(|_| unreadable())?;
        let whole_line = || Some([line, b"\n"].concat().into());
        match event.r#type.as_str() {
            "ERROR" => return Ok(whole_line()),
            // One part's progress says nothing of the others'. The last to end its initial events speaks for all.
            "BOOKMARK" => {
                let was_initialising = std::mem::take(&mut self.is_initialising[position]);
                let is_last = was_initialising && !self.is_initialising.contains(&true);
                return Ok(if is_last { whole_line() } else { None });
            }
            _ => {}
        }

        let part = &self.parts[position];
        if !part.is_filtered() {
            return Ok(whole_line());
        }
        let Kind { kind, api_version } = serde_json::from_str(event.object.get()).map_err(|_| unreadable())?;
        if kind != "Table" || !api_version.starts_with("meta.k8s.io/") {
            return Ok(if part.shows(event.object, false)? { whole_line() } else { None });
        }

        let mut table: Table = serde_json::from_str(event.object.get()).map_err(|_| unreadable())?;
        table.column_definitions = table.column_definitions.or(self.unsent_columns.take());
        if !part.shows(&table.rows[0], true)? {
            self.unsent_columns = table.column_definitions;
            return Ok(None);
        }
        let mut line = serde_json::to_vec(&Event { r#type: event.r#type, object: table }).map_err(Error::internal)?;
        line.push(b'\n');
        Ok(Some(line.into()))
    }
}
