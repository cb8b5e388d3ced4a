//! Clusters that the server reaches at another address than their admin does, or through a proxy.

use crate::kit::*;

/// The admin's kubeconfig, with one field of its cluster changed.
fn kubeconfig_with(admin: &User, cluster: &Cluster, field: &str, value: &str) -> String {
    let mut kubeconfig = kubectl(cluster, "config view --flatten").json();
    kubeconfig["clusters"][0]["cluster"][field] = value.into();
    admin.file(field, kubeconfig.to_string())
}

fn address_of(cluster: &Cluster) -> String {
    kubectl(cluster, "config view -o jsonpath={.clusters[0].cluster.server}").ok()
}

#[test]
fn the_server_keeps_its_own_address_while_the_admin_goes_through_a_tunnel() {
    let (server, cluster) = (Server::start(""), Cluster::start(Size::ControlPlane, &[]));
    let (admin, address) = (server.admin(), address_of(&cluster));
    let tunnel = Relay::to(address.trim_start_matches("https://"));
    let tunnelled = kubeconfig_with(&admin, &cluster, "server", &format!("https://{}", tunnel.address));
    let run = |line: &str| admin.run(&format!("cluster {line} --kubeconfig {tunnelled}"));

    run("add prod --server-address prod.example").fails("not a plain https URL");
    run(&format!("add prod --server-address {}", server.url)).fails("prod was not registered");
    assert_eq!(admin.run("cluster list").json(), json!([]));
    run(&format!("add prod --server-address {address}/")).says("added");
    run(&format!("apply prod --server-address {}", server.url)).fails("has replaced the old one");
    run(&format!("apply prod --server-address {address}")).ok();
    run("apply prod").ok();
    assert_eq!(admin.run("cluster status prod").json()["server"], address);
    tunnel.cut();
    admin.kubectl("get namespaces").says("default");
}

#[test]
fn an_admin_gives_one_cluster_an_http_or_a_socks_proxy_and_its_password_is_never_shown() {
    let (server, cluster, proxy) = (Server::start(""), Cluster::start(Size::ControlPlane, &[]), Proxy::start());
    let admin = server.admin();
    let by_name = address_of(&cluster).replace("127.0.0.1", "localhost");
    admin.apply(&crate::automation::may("people: [ana@x.example]", "platform/cluster/create"));
    let add = format!("add prod --server-address {by_name} --proxy {}", proxy.url("http"));
    server.user("ana@x.example").install(&add, &cluster).refused("only an admin sets a cluster's proxy");
    assert_eq!(proxy.take_targets(), [""; 0]);
    admin.install(&add.replace("planted", "wrong"), &cluster).fails("proxy authorization required");

    admin.install(&add, &cluster).says("added");
    for scheme in ["http", "socks5"] {
        proxy.take_targets();
        admin.install(&format!("apply prod --proxy {}", proxy.url(scheme)), &cluster).ok();
        admin.kubectl("get namespaces").says("default");
        assert!(proxy.take_targets().contains(&by_name.replace("https://", "")));
        let shown = admin.run("cluster status prod").says(&format!("{scheme}://127.0.0.1:"));
        assert!(!format!("{shown}{}{}", admin.audit(""), server.process.output()).contains("planted"));
    }
    assert_eq!(server.count("SELECT count(*) FROM records WHERE body LIKE '%planted%'"), 0);

    admin.install("apply prod", &cluster).fails("give --proxy again");
    let own = kubeconfig_with(&admin, &cluster, "proxy-url", &proxy.url("http"));
    proxy.take_targets();
    admin.run(&format!("cluster apply prod --no-proxy --kubeconfig {own}")).ok();
    assert!(proxy.take_targets().contains(&address_of(&cluster).replace("https://", "")));
    assert_eq!(admin.run("cluster status prod").json()["proxy"], Value::Null);
}
