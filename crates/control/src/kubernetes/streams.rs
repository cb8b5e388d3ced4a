//! Streams from a cluster. Each upstream request is decided anew, and the gateway ends it when its right ends.

use std::time::Duration;

use futures::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use http::Method;
use keelward_authority::{Error, Result};
use keelward_kubernetes::collection::Collection;
use keelward_policy::syntax::Name;
use serde_json::Value;

use super::table::{Form, TableReader};
use crate::relay::{Relay, lines, request};

const REOPEN_DELAY: Duration = Duration::from_millis(250);

/// Which log to read.
pub struct Logs {
    /// The pod's namespace.
    pub namespace: String,
    /// The pod's name.
    pub pod: String,
    /// Needed if the pod has several.
    pub container: Option<String>,
    /// How many of the earlier lines to begin with.
    pub tail_lines: u32,
    /// Whether to wait for more.
    pub follow: bool,
    /// Whether to read the log of the container's last run, in place of its present one.
    pub previous: bool,
}

impl Relay {
    /// The lines of a container's log.
    pub async fn logs(self, logs: Logs) -> Result<impl Stream<Item = Result<String>>> {
        let path = Collection::new("v1", "pods/log").path(Some(&logs.namespace), Some(&logs.pod))?;
        let follow = logs.follow.to_string();
        let tail_lines = logs.tail_lines.to_string();
        let mut query = vec![("follow", follow.as_str()), ("tailLines", tail_lines.as_str())];
        if logs.previous {
            query.push(("previous", "true"));
        }
        if let Some(container) = &logs.container {
            query.push(("container", container));
        }
        let permit = self.permit(&request(Method::GET, &path, &query)?).await?;
        let lines = lines(self.send(&permit).await?).map_ok(|line| String::from_utf8_lossy(&line).into_owned());
        let why = "the log stream was cut: its right has ended, or the cluster has gone";
        Ok(lines.map_err(move |_| Error::Refused(why.into())))
    }

    /// A token with which the caller's browser opens a shell in a pod, through the gateway.
    pub async fn terminal_token(&self, namespace: &str, pod: &str) -> Result<String> {
        let path = Collection::new("v1", "pods/exec").path(Some(namespace), Some(pod))?;
        let permit = self.permit(&request(Method::GET, &path, &[])?).await?;
        self.control().identity().relay_token(&permit).await
    }

    /// Watch events, beginning with what exists. When the cluster closes a watch, the next goes on where it stopped.
    /// The stream ends with the error that prevents that.
    pub async fn watch(
        self,
        of: Collection,
        namespace: Option<String>,
        name: Option<String>,
    ) -> Result<impl Stream<Item = Result<Value>>> {
        let name = name.map(|name| name.parse()).transpose()?;
        let watch = Watch { relay: self, of, namespace, name, version: 0, tables: TableReader::default() };
        let events = watch.open().await?;
        Ok(stream::try_unfold((events, watch), async |(mut events, mut watch)| {
            let event = watch.next(&mut events).await?;
            Ok(Some((event, (events, watch))))
        }))
    }
}

/// The events of one upstream watch. `None` stands for a break in it.
type Events = BoxStream<'static, Option<Value>>;

struct Watch {
    relay: Relay,
    of: Collection,
    namespace: Option<String>,
    name: Option<Name>,
    /// The latest seen. Zero asks for all that exists.
    version: u64,
    tables: TableReader,
}

impl Watch {
    async fn open(&self) -> Result<Events> {
        let version = self.version.to_string();
        // Bookmarks at version zero make it a streamed list, which a cluster on an older etcd refuses.
        let bookmarks = (self.version > 0).to_string();
        let selector = self.name.as_ref().map(|name| format!("metadata.name={name}"));
        let mut query = vec![("watch", "true"), ("allowWatchBookmarks", &bookmarks), ("resourceVersion", &version)];
        let form = Form::of(&self.of);
        query.extend(form.parameters);
        if let Some(selector) = &selector {
            query.push(("fieldSelector", selector));
        }
        let request = request(Method::GET, &self.of.path(self.namespace.as_deref(), None)?, &query)?;

        let relay = self.relay.renewed()?;
        let response = relay.send_accepting(&relay.permit(&request).await?, form.media_type).await?;
        Ok(lines(response).map(|line| serde_json::from_slice(&line.ok()?).ok()).boxed())
    }

    async fn next(&mut self, events: &mut Events) -> Result<Value> {
        loop {
            // If the gateway cut it, opening the next says why.
            let Some(Some(mut event)) = events.next().await else {
                tokio::time::sleep(REOPEN_DELAY).await;
                *events = self.open().await?;
                continue;
            };
            let object = &event["object"];
            if let Some(Ok(version)) = object["metadata"]["resourceVersion"].as_str().map(str::parse) {
                self.version = self.version.max(version);
            }
            match event["type"].as_str() {
                Some("BOOKMARK") => {}
                Some("ERROR") => {
                    let why = format!("the cluster ended the watch ({}); subscribe again", object["message"]);
                    return Err(Error::Unavailable(why));
                }
                _ if Form::of(&self.of).is_table => {
                    if let Some(object) = self.tables.objects_in(event["object"].take())?.pop() {
                        event["object"] = object;
                        return Ok(event);
                    }
                }
                _ => return Ok(event),
            }
        }
    }
}
