//! Streams from a cluster. Each upstream request is decided anew, and the gateway ends it when its right ends.

use std::time::Duration;

use futures::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use http::Method;
use keelward_authority::{Error, Result};
use keelward_policy::syntax::Name;
use serde_json::Value;

use crate::relay::{Collection, Relay, lines, send};

pub struct Logs {
    pub namespace: String,
    pub pod: String,
    pub container: Option<String>,
    pub tail_lines: u32,
    pub follow: bool,
}

impl Relay {
    pub async fn logs(self, logs: Logs) -> Result<impl Stream<Item = Result<String>>> {
        let Logs { namespace, pod, container, tail_lines, follow } = logs;
        let path = Collection::new("v1", "pods/log").path(Some(&namespace), Some(&pod))?;
        let permit = self.spot(Some(&namespace), Some(&pod)).await?.read("k8s/pods/logs")?;
        let request = self
            .request(Method::GET, &path, &permit)?
            .query(&[("container", container)])
            .query(&[("follow", follow)])
            .query(&[("tailLines", tail_lines)]);
        let lines = lines(send(request).await?).map_ok(|line| String::from_utf8_lossy(&line).into_owned());
        Ok(lines
            .map_err(|_| Error::Refused("the log stream was cut: its right has ended, or the cluster has gone".into())))
    }

    /// Watch events, beginning with what exists. When the cluster closes a watch, the next goes on where it stopped.
    /// The stream ends with the error that prevents that.
    pub async fn watch(
        self,
        of: Collection,
        namespace: Option<String>,
        name: Option<String>,
    ) -> Result<impl Stream<Item = Result<Value>>> {
        let selector =
            name.as_ref().map(|name| name.parse().map(|name: Name| format!("metadata.name={name}"))).transpose()?;
        let watch = Watch { relay: self, of, namespace, name, selector, version: 0 };
        Ok(stream::try_unfold((watch.open().await?, watch), async |(mut events, mut watch)| {
            watch.next(&mut events).await.map(|event| Some((event, (events, watch))))
        }))
    }
}

type Events = BoxStream<'static, Option<Value>>;

struct Watch {
    relay: Relay,
    of: Collection,
    namespace: Option<String>,
    name: Option<String>,
    selector: Option<String>,
    /// The latest seen. Zero asks for all that exists.
    version: u64,
}

impl Watch {
    async fn open(&self) -> Result<Events> {
        let (relay, namespace) = (self.relay.renewed()?, self.namespace.as_deref());
        let (action, spot) = relay.locate("watch", &self.of, namespace, self.name.as_deref()).await?;
        let request = relay.request(Method::GET, &self.of.path(namespace, None)?, &spot.read(action)?)?;
        // Bookmarks at version zero make it a streamed list, which a cluster on an older etcd refuses.
        let request = request
            .query(&[("watch", true), ("allowWatchBookmarks", self.version > 0)])
            .query(&[("resourceVersion", self.version)]);
        let response = send(request.query(&[("fieldSelector", &self.selector)])).await?;
        Ok(lines(response).map(|line| serde_json::from_slice(&line.ok()?).ok()).boxed())
    }

    async fn next(&mut self, events: &mut Events) -> Result<Value> {
        loop {
            // If the gateway cut it, opening the next says why.
            let Some(Some(event)) = events.next().await else {
                tokio::time::sleep(Duration::from_millis(250)).await;
                *events = self.open().await?;
                continue;
            };
            let version =
                event["object"]["metadata"]["resourceVersion"].as_str().and_then(|version| version.parse().ok());
            self.version = self.version.max(version.unwrap_or_default());
            match event["type"].as_str() {
                Some("BOOKMARK") => {}
                Some("ERROR") => {
                    return Err(Error::Unavailable(format!(
                        "the cluster ended the watch ({}); subscribe again",
                        event["object"]["message"]
                    )));
                }
                _ => return Ok(event),
            }
        }
    }
}
