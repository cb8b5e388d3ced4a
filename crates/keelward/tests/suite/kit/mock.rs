//! An HTTP server that answers as it is told, and a TCP relay that can be cut.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{Router, body::Bytes, response::IntoResponse};
use http::{HeaderMap, Method, StatusCode, Uri};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tokio_util::task::AbortOnDropHandle;

use super::{Value, block_on, eventually, http::RUNTIME};

#[derive(Debug, Clone)]
pub struct Seen {
    /// `POST /path?query`.
    pub line: String,
    pub headers: HeaderMap,
    pub body: Value,
}

type Answers = HashMap<String, (u16, Vec<(&'static str, String)>, Vec<u8>)>;

pub struct Mock {
    pub url: String,
    state: Arc<Mutex<(Answers, Vec<Seen>)>>,
    _task: AbortOnDropHandle<std::io::Result<()>>,
}

fn listen() -> (TcpListener, String) {
    let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

impl Mock {
    /// Until told otherwise, every path answers 200. A status of 0 is never answered.
    pub fn start() -> Self {
        let ((listener, address), state) = (listen(), Arc::new(Mutex::<(Answers, Vec<Seen>)>::default()));
        let shared = state.clone();
        let answer = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let body = serde_json::from_slice(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).into());
            shared.lock().unwrap().1.push(Seen { line: format!("{method} {uri}"), headers, body });
            let (status, headers, body) =
                shared.lock().unwrap().0.get(uri.path()).cloned().unwrap_or((200, Vec::new(), b"{}".into()));
            let Ok(status) = StatusCode::from_u16(status) else { return std::future::pending().await };
            let headers = headers.into_iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            (status, HeaderMap::from_iter(headers), body).into_response()
        };
        let task =
            AbortOnDropHandle::new(RUNTIME.spawn(axum::serve(listener, Router::new().fallback(answer)).into_future()));
        Self { url: format!("http://{address}"), state, _task: task }
    }

    pub fn answer(&self, path: &str, status: u16, headers: &[(&'static str, &str)], body: impl Into<Vec<u8>>) {
        let headers = headers.iter().map(|(name, value)| (*name, value.to_string())).collect();
        self.state.lock().unwrap().0.insert(path.into(), (status, headers, body.into()));
    }

    /// The requests whose line or body holds these words.
    pub fn seen(&self, words: &str) -> Vec<Seen> {
        self.state
            .lock()
            .unwrap()
            .1
            .iter()
            .filter(|seen| seen.line.contains(words) || seen.body.to_string().contains(words))
            .cloned()
            .collect()
    }

    #[track_caller]
    pub fn gets(&self, words: &str) -> Seen {
        eventually(words, || !self.seen(words).is_empty());
        self.seen(words).remove(0)
    }
}

pub struct Relay {
    pub address: String,
    is_cut: watch::Sender<bool>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub fn to(target: &str) -> Self {
        let ((listener, address), (is_cut, watching), target) = (listen(), watch::channel(false), target.to_owned());
        let accept = async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let (mut watching, target) = (watching.clone(), target.clone());
                tokio::spawn(async move {
                    let mut server = TcpStream::connect(target).await.ok()?;
                    tokio::select! {
                        biased;
                        _ = async { watching.wait_for(|is_cut| *is_cut).await.is_ok() } => {}
                        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => return None,
                    }
                    // Both ends stay open and hear nothing, as when a cable is pulled.
                    watching.wait_for(|is_cut| !is_cut).await.ok().map(drop)
                });
            }
        };
        Self { address, is_cut, _task: AbortOnDropHandle::new(RUNTIME.spawn(accept)) }
    }

    pub fn cut(&self, is_cut: bool) {
        self.is_cut.send_replace(is_cut);
    }
}
