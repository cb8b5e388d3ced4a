//! Streams from a cluster. Each upstream request is decided anew, and the gateway ends it when its right ends.

use futures::{Stream, StreamExt, TryStreamExt, stream};
use http::Method;
use keelward_authority::{Error, Result};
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

    async fn open_watch(
        &self,
        of: &Collection,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Result<impl Stream<Item = Value> + use<>> {
        let relay = self.renewed()?;
        let (action, spot) = relay.locate("watch", of, namespace, name).await?;
        let selector = name
            .map(|name| name.parse().map(|name: keelward_policy::syntax::Name| format!("metadata.name={name}")))
            .transpose()?;
        let request = relay.request(Method::GET, &of.path(namespace, None)?, &spot.read(action)?)?;
        let response = send(request.query(&[("watch", "true")]).query(&[("fieldSelector", selector)])).await?;
        // A line that is broken off, or an error event, ends this watch. Opening the next says why.
        let events = lines(response)
            .map(|line| serde_json::from_slice::<Value>(&line.ok()?).ok().filter(|event| event["type"] != "ERROR"));
        Ok(events.take_while(|event| std::future::ready(event.is_some())).filter_map(std::future::ready))
    }

    /// Watch events, beginning with what exists. When the cluster closes a watch another is opened, so an object can
    /// be reported as added twice. The stream ends with the error that prevents that.
    pub async fn watch(
        self,
        of: Collection,
        namespace: Option<String>,
        name: Option<String>,
    ) -> Result<impl Stream<Item = Result<Value>>> {
        let first = self.open_watch(&of, namespace.as_deref(), name.as_deref()).await?;
        let later = stream::try_unfold((self, of, namespace, name), async |(relay, of, namespace, name)| {
            tokio::time::sleep(std::time::Duration::from_millis(250)).await;
            let events = relay.open_watch(&of, namespace.as_deref(), name.as_deref()).await?;
            Ok::<_, Error>(Some((events.map(Ok), (relay, of, namespace, name))))
        });
        Ok(first.map(Ok).chain(later.try_flatten()))
    }
}
