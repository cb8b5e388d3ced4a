//! The agents that are connected to this replica, and serving them to the other replicas.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use keelward_tunnel::{IncomingStream, Stream, Tunnel, protocol::HTTP_STREAM};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    sync::watch,
};

use super::{attendance::ConnectedAgent, roster::ClusterId};

/// The target of the stream on which a replica tells of its agents. Any other target is the number of an agent.
pub(super) const NEWS_STREAM: u64 = 0;

/// One line of that stream. Replicas of two releases run together, so this is a stored format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum News {
    Arrived { number: u64, cluster: ClusterId, agent: ConnectedAgent },
    Left { number: u64 },
}

/// An agent whose own tunnel ends here.
pub(super) struct LocalAgent {
    pub cluster: ClusterId,
    pub agent: ConnectedAgent,
    pub tunnel: Arc<Tunnel>,
}

/// Those that take requests, each under a number that is never used again.
#[derive(Default)]
pub(super) struct LocalAgents {
    by_number: watch::Sender<BTreeMap<u64, Arc<LocalAgent>>>,
    last_number: AtomicU64,
}

/// An agent's place among the [`LocalAgents`]. Dropping it tells the other replicas that the agent has left.
pub(super) struct Offer<'a> {
    agents: &'a LocalAgents,
    number: u64,
}

impl Drop for Offer<'_> {
    fn drop(&mut self) {
        self.agents.by_number.send_modify(|agents| drop(agents.remove(&self.number)));
    }
}

impl LocalAgents {
    pub fn count(&self) -> usize {
        self.by_number.borrow().len()
    }

    pub fn offer(&self, agent: Arc<LocalAgent>) -> Offer<'_> {
        let number = self.last_number.fetch_add(1, Ordering::Relaxed) + 1;
        self.by_number.send_modify(|agents| drop(agents.insert(number, agent)));
        Offer { agents: self, number }
    }

    /// Serves a stream that another replica has opened.
    pub async fn serve(self: Arc<Self>, incoming: IncomingStream) -> io::Result<()> {
        if incoming.target == NEWS_STREAM {
            return self.tell_news(incoming.accept().await?).await;
        }
        let Some(local) = self.by_number.borrow().get(&incoming.target).cloned() else { return Ok(()) };
        let mut to_agent = local.tunnel.open(HTTP_STREAM).await?;
        copy_bidirectional(&mut incoming.accept().await?, &mut to_agent).await?;
        Ok(())
    }

    /// Tells of every agent, and then of each change, until the other replica goes.
    async fn tell_news(&self, mut stream: Stream) -> io::Result<()> {
        let mut agents = self.by_number.subscribe();
        let mut told = BTreeSet::new();
        loop {
            let news = news_since(&mut told, &agents.borrow_and_update());
            let mut lines = Vec::new();
            for item in news {
                serde_json::to_writer(&mut lines, &item)?;
                lines.push(b'\n');
            }
            stream.write_all(&lines).await?;
            tokio::select! {
                _ = agents.changed() => {}
                // It sends nothing, so this is the stream's end.
                _ = stream.read_u8() => return Ok(()),
            }
        }
    }
}

/// Arrivals come first, so that a cluster whose agent has reconnected is not without one in between.
fn news_since(told: &mut BTreeSet<u64>, agents: &BTreeMap<u64, Arc<LocalAgent>>) -> Vec<News> {
    let mut news = Vec::new();
    for (&number, local) in agents {
        if told.insert(number) {
            news.push(News::Arrived { number, cluster: local.cluster.clone(), agent: local.agent.clone() });
        }
    }
    news.extend(told.extract_if(.., |number| !agents.contains_key(number)).map(|number| News::Left { number }));
    news
}
