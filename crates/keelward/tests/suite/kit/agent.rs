//! Agents, as processes beside a cluster.

use keelward_lab::Cluster;
use serde_json::json;

use super::{
    cluster::kubectl,
    mock::Relay,
    run::{Run, Running},
    server::Server,
    user::User,
    wait::eventually,
};

/// `keelward agent`, with only the rights of its own ServiceAccount.
pub fn agent_command(cluster: &Cluster) -> Run {
    let token = kubectl(cluster, "-n keelward-system create token keelward-agent").ok();
    let mut kubeconfig = kubectl(cluster, "config view --flatten").json();
    kubeconfig["users"][0]["user"] = json!({"token": token});
    let (_, path) = tempfile::NamedTempFile::new_in(cluster.dir.path()).unwrap().keep().unwrap();
    std::fs::write(&path, kubeconfig.to_string()).unwrap();
    Run::keelward("agent --kubeconfig").arg(path).beside(cluster)
}

/// The one agent of the cluster `prod`.
pub struct Agent {
    pub process: Running,
    /// For a private cluster, the only way out of its network.
    _way_out: Option<Relay>,
}

impl Agent {
    /// Registers the cluster as `prod` with `env=prod`, starts its agent, and waits for the first sync.
    pub fn register(server: &Server, cluster: &Cluster) -> Self {
        let way_out = cluster.network.as_ref().map(|network| Relay::out_of(network, server.address()));
        let admin = server.admin();
        admin.install("add prod --agent --no-deployment --label env=prod", cluster).says("waits for its agent");
        let process = agent_command(cluster).spawn();
        admin.waits_for_agents(1);
        Self { process, _way_out: way_out }
    }
}

impl User {
    /// `keelward cluster` with this line and the cluster admin's kubeconfig, from where it reaches the cluster.
    pub fn install(&self, line: &str, cluster: &Cluster) -> Run {
        self.run(&format!("cluster {line} --kubeconfig {}", cluster.kubeconfig())).beside(cluster)
    }

    /// Waits until `prod` is in sync, through this many agents.
    #[track_caller]
    pub fn waits_for_agents(&self, count: usize) {
        eventually(&format!("prod is in sync through {count} agents"), || {
            let status = self.run("cluster status prod").json();
            status["state"] == "InSync" && status["agents"].as_array().unwrap().len() == count
        });
    }
}
