//! HTTP and WebSocket clients, without the waiting.

use std::{
    collections::BTreeMap,
    fs,
    net::TcpStream,
    path::Path,
    sync::{Arc, LazyLock},
};

use reqwest::{RequestBuilder, header::HeaderMap};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio_tungstenite::tungstenite::{self, Message, WebSocket, client::IntoClientRequest};

use super::{PATIENCE, User, Value, json};

pub(super) static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    pub fn to(request: RequestBuilder) -> Self {
        Self::try_to(request).unwrap()
    }

    pub fn try_to(request: RequestBuilder) -> reqwest::Result<Self> {
        block_on(async {
            let response = request.timeout(PATIENCE).send().await?;
            Ok(Self {
                status: response.status().as_u16(),
                headers: response.headers().clone(),
                text: response.text().await?,
            })
        })
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

impl User {
    pub fn http_client(ca: &Path) -> reqwest::Client {
        Self::http_client_builder(ca).build().unwrap()
    }

    pub fn http_client_builder(ca: &Path) -> reqwest::ClientBuilder {
        let roots = reqwest::Certificate::from_pem_bundle(&fs::read(ca).unwrap()).unwrap();
        reqwest::Client::builder().tls_certs_only(roots).no_proxy().redirect(reqwest::redirect::Policy::none())
    }

    /// From a line such as `GET /healthz`.
    pub fn request(&self, line: &str) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        let request = Self::http_client(&self.ca).request(method.parse().unwrap(), format!("{}{path}", self.url));
        if self.token.is_empty() { request } else { request.bearer_auth(&self.token) }
    }

    pub fn http(&self, line: &str) -> Reply {
        Reply::to(self.request(line))
    }

    pub fn graphql(&self, query: &str, variables: Value) -> Value {
        Reply::to(self.request("POST /graphql").json(&json!({"query": query, "variables": variables}))).json()
    }

    /// The one field of an operation that must succeed.
    #[track_caller]
    pub fn ask(&self, query: &str) -> Value {
        let answer = self.graphql(query, json!({}));
        assert!(answer["errors"].is_null(), "{query}: {answer}");
        answer["data"].as_object().unwrap().values().next().unwrap().clone()
    }

    /// `CODE: message` of an operation that must fail.
    #[track_caller]
    pub fn error_of(&self, query: &str) -> String {
        let answer = self.graphql(query, json!({}));
        format!(
            "{}: {}",
            answer["errors"][0]["extensions"]["code"].as_str().unwrap_or_else(|| panic!("{query}: {answer}")),
            answer["errors"][0]["message"]
        )
    }

    pub fn tls(&self) -> StreamOwned<ClientConnection, TcpStream> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(&self.ca).unwrap()).unwrap();
        let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config = Arc::new(
            builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth(),
        );
        let tcp = TcpStream::connect(self.url.trim_start_matches("https://")).unwrap();
        tcp.set_read_timeout(Some(PATIENCE)).unwrap();
        StreamOwned::new(ClientConnection::new(config, "127.0.0.1".try_into().unwrap()).unwrap(), tcp)
    }

    pub fn subscribe(&self, query: &str) -> Socket {
        let mut request = format!("{}/graphqlws", self.url.replace("https", "wss")).into_client_request().unwrap();
        request.headers_mut().insert("sec-websocket-protocol", "graphql-transport-ws".parse().unwrap());
        let mut socket = tungstenite::client(request, self.tls()).unwrap().0;
        socket.send(json!({"type": "connection_init", "payload": {"token": self.token}}).to_string().into()).unwrap();
        socket.send(json!({"type": "subscribe", "id": "1", "payload": {"query": query}}).to_string().into()).unwrap();
        Socket(socket)
    }
}

pub struct Socket(WebSocket<StreamOwned<ClientConnection, TcpStream>>);

impl Socket {
    /// The next result, in the shape of an answer over HTTP. An end of any sort is an error in that shape.
    pub fn next(&mut self) -> Value {
        let ended = |code: &str, why: String| json!({"errors": [{"message": why, "extensions": {"code": code}}]});
        loop {
            let mut message: Value = match self.0.read().unwrap() {
                Message::Text(text) => serde_json::from_str(&text).unwrap(),
                Message::Close(frame) => return ended("CLOSED", format!("{frame:?}")),
                _ => continue,
            };
            match message["type"].as_str().unwrap() {
                "next" => return message["payload"].take(),
                "error" => return json!({"errors": message["payload"]}),
                "complete" => return ended("COMPLETE", String::new()),
                _ => {}
            }
        }
    }

    /// Passes over results until one holds these words.
    #[track_caller]
    pub fn shows(&mut self, words: &str) {
        loop {
            let next = self.next().to_string();
            if next.contains(words) {
                return;
            }
            assert!(!next.contains("\"errors\""), "wanted {words:?}, got {next}");
        }
    }
}

/// Follows redirects and keeps cookies, which is all that signing in asks of a browser.
pub struct Browser {
    client: reqwest::Client,
    pub cookies: BTreeMap<String, String>,
    pub visited: Vec<String>,
}

impl Browser {
    pub fn new(ca: &Path) -> Self {
        Self { client: User::http_client(ca), cookies: BTreeMap::new(), visited: Vec::new() }
    }

    pub fn cookie_header(&self) -> String {
        itertools::join(self.cookies.iter().map(|(name, value)| format!("{name}={value}")), "; ")
    }

    pub fn go(&mut self, url: &str, form: &[(&str, &str)]) -> Reply {
        let request = if form.is_empty() { self.client.get(url) } else { self.client.post(url).form(form) };
        let reply = Reply::to(request.header("cookie", self.cookie_header()));
        self.visited.push(url.into());
        let set = reply
            .headers
            .get_all("set-cookie")
            .iter()
            .filter_map(|line| line.to_str().unwrap().split(';').next()?.split_once('='));
        self.cookies.extend(set.map(|(name, value)| (name.into(), value.into())));
        match reply.headers.get("location") {
            Some(next) => self.go(url::Url::parse(url).unwrap().join(next.to_str().unwrap()).unwrap().as_str(), &[]),
            None => reply,
        }
    }

    /// Fills in the provider's form, which is the page that was reached last.
    pub fn log_in(&mut self, login: &str) -> Reply {
        self.go(&self.visited.last().unwrap().clone(), &[("login", login)])
    }
}
