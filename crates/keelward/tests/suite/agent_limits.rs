//! What a real agent does for a server that is not Keelward's own, and asks for whatever it likes.

use std::{convert::Infallible, sync::Arc};

use hyper_util::rt::TokioIo;
use keelward_tunnel::{Invitation, Stream, Tunnel, protocol::HTTP_STREAM};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
    sync::mpsc,
    time::{Duration, timeout},
};

use crate::kit::*;

/// An agent of a real cluster, whose tunnel ends in the test.
struct Captured {
    tunnel: Tunnel,
    cluster: Cluster,
    _agent: Running,
}

impl Captured {
    /// The test serves with the cluster's own certificate, which is good for loopback.
    fn start() -> Self {
        let cluster = Cluster::start(Size::ControlPlane, &[]);
        let file = |name: &str| cluster.dir.path().join(name);
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let flags =
            format!("--public-url https://{} --tls-ca {}", listener.local_addr().unwrap(), file("ca.crt").display());
        let manifest = Server::start(&flags).admin().run("cluster manifest prod --agent --no-deployment").ok();
        kubectl(&cluster, "apply -f -").stdin(manifest).ok();
        let agent = agent_command(&cluster).spawn();

        let tls = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth().with_single_cert(
            vec![CertificateDer::from_pem_file(file("server.crt")).unwrap()],
            PrivateKeyDer::from_pem_file(file("server.key")).unwrap(),
        );
        let tunnel = block_on(async {
            let (stream, _) = timeout(WAIT_TIMEOUT, listener.accept()).await.unwrap().unwrap();
            let stream = tokio_rustls::TlsAcceptor::from(Arc::new(tls.unwrap())).accept(stream).await.unwrap();
            let (sender, mut invitations) = mpsc::unbounded_channel();
            let service = hyper::service::service_fn(move |mut request| {
                let invitation = Invitation::take(&mut request).unwrap();
                let acceptance = invitation.acceptance::<String>();
                assert!(sender.send(invitation).is_ok());
                async { Ok::<_, Infallible>(acceptance) }
            });
            let builder = hyper::server::conn::http1::Builder::new();
            tokio::spawn(builder.serve_connection(TokioIo::new(stream), service).with_upgrades());
            Tunnel::calling(invitations.recv().await.unwrap().socket().await.unwrap())
        });
        Self { tunnel, cluster, _agent: agent }
    }

    /// Sends the head of a request, whose lines are parted by `|`.
    fn begin(&self, head: &str) -> Stream {
        block_on(async {
            let mut stream = self.tunnel.open(HTTP_STREAM).await.unwrap();
            let head = format!("{head}|connection: close||").replace('|', "\r\n");
            stream.write_all(head.as_bytes()).await.unwrap();
            stream
        })
    }

    fn ask(&self, head: &str) -> String {
        rest_of(self.begin(head))
    }
}

fn rest_of(mut stream: Stream) -> String {
    let mut answer = String::new();
    block_on(async { timeout(WAIT_TIMEOUT, stream.read_to_string(&mut answer)).await }).unwrap().unwrap();
    answer
}

#[test]
fn an_agent_reaches_only_its_own_api_server_and_impersonates_no_system_name() {
    let (captured, elsewhere) = (Captured::start(), Mock::start());
    let host = elsewhere.url.trim_start_matches("http://");
    let (gateway, projector) = ("authorization: Account gateway", "authorization: Account projector");
    let pods = format!("GET /api/v1/pods HTTP/1.1|{gateway}");
    let token = "POST /api/v1/namespaces/keelward-system/serviceaccounts/keelward-projector/token HTTP/1.1";
    let teams = "|impersonate-group: keelward:team".repeat(500);
    let cases = [
        (format!("GET /version HTTP/1.1|{gateway}|impersonate-user: oidc:ana{teams}"), "200", "gitVersion"),
        (format!("GET http://{host}/version HTTP/1.1|host: {host}|{projector}"), "200", "gitVersion"),
        (format!("GET //{host}/version HTTP/1.1|{projector}"), "403", "keelward: "),
        (format!("CONNECT {host} HTTP/1.1|{projector}"), "403", "nothing but its own API server"),
        (format!("{pods}|impersonate-user: oidc:ana|impersonate-group: keelward:administer"), "200", "PodList"),
        (format!("{pods}|impersonate-user: oidc:ana|impersonate-group: system:masters"), "403", "`system:`"),
        (format!("{pods}|impersonate-user: system:kube-controller-manager"), "403", "`system:`"),
        (format!("{token}|{projector}|content-length: 0"), "403", "never leave"),
        (format!("POST /keelward/agent/v1/keys HTTP/1.1|{gateway}|content-length: 0"), "403", "gives no key"),
        ("GET /version HTTP/1.1".into(), "403", "neither of Keelward's accounts"),
    ];
    check_each(cases, |(head, status, words)| {
        let answer = captured.ask(&head);
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains(words), "{answer}");
    });
    assert!(elsewhere.received("").is_empty());
}

#[test]
fn an_agent_asks_for_the_body_of_a_fenced_write_only_when_the_api_server_has() {
    let captured = Captured::start();
    let body = r#"{"metadata": {"name": "fenced"}}"#;
    let head = format!(
        "POST /api/v1/namespaces/default/configmaps HTTP/1.1|authorization: Account projector|expect: 100-continue|\
         content-type: application/json|content-length: {}",
        body.len()
    );
    captured.cluster.signal("STOP");
    let mut stream = captured.begin(&head);
    let early = block_on(async { timeout(Duration::from_secs(2), stream.read_u8()).await });
    captured.cluster.signal("CONT");
    assert!(early.is_err(), "{early:?}");

    let mut invitation = [0; "HTTP/1.1 100 Continue\r\n\r\n".len()];
    block_on(stream.read_exact(&mut invitation)).unwrap();
    assert!(invitation.starts_with(b"HTTP/1.1 100"));
    block_on(stream.write_all(body.as_bytes())).unwrap();
    assert!(rest_of(stream).starts_with("HTTP/1.1 201"));
}
