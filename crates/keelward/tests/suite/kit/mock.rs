//! An HTTP server that answers as it is told, and a TCP relay that can be cut.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{Router, body::Bytes, response::IntoResponse};
use http::{HeaderMap, Method, StatusCode, Uri};
use keelward_lab::Network;
use serde_json::Value;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tokio_util::task::AbortOnDropHandle;

use super::wait::{RUNTIME, block_on, eventually};

/// A request that a [`Mock`] has received.
#[derive(Debug, Clone)]
pub struct ReceivedRequest {
    /// The method and the target, as in `POST /path?query`.
    pub line: String,
    /// The request's headers.
    pub headers: HeaderMap,
    /// The body as JSON, or as a JSON string if it is anything else.
    pub body: Value,
}

/// What a [`Mock`] answers on one path.
#[derive(Clone)]
struct Answer {
    status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
}

/// What a [`Mock`] shares with its handler.
#[derive(Default)]
struct State {
    /// The answer for each path.
    answers: HashMap<String, Answer>,
    /// Every request so far, oldest first.
    requests: Vec<ReceivedRequest>,
}

impl State {
    /// Records a request to this path, and returns its answer.
    fn receive(&mut self, path: &str, request: ReceivedRequest) -> Answer {
        self.requests.push(request);
        match self.answers.get(path) {
            Some(answer) => answer.clone(),
            None => Answer { status: 200, headers: HeaderMap::new(), body: b"{}".to_vec() },
        }
    }
}

/// An HTTP server on loopback that records every request. It stops when dropped.
pub struct Mock {
    /// Where it listens, as `http://127.0.0.1:PORT`.
    pub url: String,
    state: Arc<Mutex<State>>,
    _task: AbortOnDropHandle<std::io::Result<()>>,
}

/// Listens on a free loopback port, and returns the listener and its address.
pub(super) fn listen() -> (TcpListener, String) {
    let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

fn into_runtime(listener: std::net::TcpListener) -> TcpListener {
    listener.set_nonblocking(true).unwrap();
    block_on(async { TcpListener::from_std(listener) }).unwrap()
}

impl Mock {
    /// Starts a mock on which every path answers 200 with `{}`.
    pub fn start() -> Self {
        let (listener, address) = listen();
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let handler = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let body: Value = serde_json::from_slice(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).into());
            let request = ReceivedRequest { line: format!("{method} {uri}"), headers, body };
            let answer = shared.lock().unwrap().receive(uri.path(), request);
            let Ok(status) = StatusCode::from_u16(answer.status) else { return std::future::pending().await };
            (status, answer.headers, answer.body).into_response()
        };
        let task =
            AbortOnDropHandle::new(RUNTIME.spawn(axum::serve(listener, Router::new().fallback(handler)).into_future()));
        Self { url: format!("http://{address}"), state, _task: task }
    }

    /// Sets the answer for one path. With a status of 0, a request is recorded and never answered.
    pub fn answer(&self, path: &str, status: u16, headers: &[(&'static str, &str)], body: impl Into<Vec<u8>>) {
        let mut answer = Answer { status, headers: HeaderMap::new(), body: body.into() };
        for (name, value) in headers {
            answer.headers.append(*name, value.parse().unwrap());
        }
        self.state.lock().unwrap().answers.insert(path.into(), answer);
    }

    /// The requests so far whose line or body holds these words. An empty string matches them all.
    pub fn received(&self, words: &str) -> Vec<ReceivedRequest> {
        let mut requests = self.state.lock().unwrap().requests.clone();
        requests.retain(|request| request.line.contains(words) || request.body.to_string().contains(words));
        requests
    }

    /// Waits for a request whose line or body holds these words, and returns the first.
    #[track_caller]
    pub fn wait_for_request(&self, words: &str) -> ReceivedRequest {
        eventually(words, || !self.received(words).is_empty());
        self.received(words).remove(0)
    }
}

/// A TCP relay on loopback, with which a test breaks the network between two programs.
pub struct Relay {
    /// Where it listens, as `127.0.0.1:PORT`.
    pub address: String,
    is_cut: watch::Sender<bool>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    /// Starts a relay to this `HOST:PORT`.
    pub fn to(target: &str) -> Self {
        Self::start(listen().0, target)
    }

    /// Lets programs inside a network reach one address outside it, at the same `127.0.0.1:PORT`.
    pub fn out_of(network: &Network, target: &str) -> Self {
        Self::start(into_runtime(network.listen(target)), target)
    }

    fn start(listener: TcpListener, target: &str) -> Self {
        let address = listener.local_addr().unwrap().to_string();
        let (is_cut, watching) = watch::channel(false);
        let target = target.to_owned();
        let accept = async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay_connection(client, target.clone(), watching.clone()));
            }
        };
        Self { address, is_cut, _task: AbortOnDropHandle::new(RUNTIME.spawn(accept)) }
    }

    /// Stops passing bytes, on open connections and on new ones, without closing any.
    pub fn cut(&self) {
        self.is_cut.send_replace(true);
    }

    /// Closes the connections that were cut, and lets new ones through.
    pub fn restore(&self) {
        self.is_cut.send_replace(false);
    }
}

/// Copies bytes both ways between a client and the target, until one of them closes or the relay is cut.
async fn relay_connection(mut client: TcpStream, target: String, mut watching: watch::Receiver<bool>) {
    let Ok(mut server) = TcpStream::connect(target).await else { return };
    for stream in [&client, &server] {
        let _ = stream.set_nodelay(true);
    }
    tokio::select! {
        biased;
        _ = async { watching.wait_for(|is_cut| *is_cut).await.is_ok() } => {}
        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => return,
    }
    // Both ends stay open and hear nothing, as when a cable is pulled.
    let _ = watching.wait_for(|is_cut| !is_cut).await;
}
