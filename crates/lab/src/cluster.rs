//! A real Kubernetes cluster, run by `lab/cluster.sh`.

use std::{path::Path, process::Command};

use tempfile::TempDir;

use crate::{
    network::Network,
    service::{Service, repository},
};

/// How much of Kubernetes a [`Cluster`] runs. Each size starts more slowly than the one before.
#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    /// Only etcd and kube-apiserver.
    ControlPlane,
    /// Also the controller manager, which aggregates roles and finishes deleting namespaces.
    Controllers,
    /// Also a kubelet, on which pods of `localhost/busybox:lab` run. It needs Linux and root.
    Node,
    /// Also a network, in which the node has an address that is not loopback. Only a private cluster can have one.
    Network,
}

/// A Kubernetes cluster on loopback. Dropping it stops it and deletes its data.
pub struct Cluster {
    service: Service,
    size: Size,
    /// The network that it is in, if it is private.
    pub network: Option<Network>,
    /// The folder with the cluster's data, its logs and its certificate authority, `ca.crt`.
    pub dir: TempDir,
}

impl Cluster {
    /// Starts a new cluster and waits until it is ready. The flags are passed on to kube-apiserver.
    pub fn start(size: Size, flags: &[&str]) -> Self {
        Self::start_in(None, size, flags)
    }

    /// Starts one in a [`Network`] of its own, where only a program that is run inside can reach it.
    pub fn start_private(size: Size) -> Self {
        let network = if matches!(size, Size::Network) { Network::start_empty() } else { Network::start() };
        Self::start_in(Some(network), size, &[])
    }

    fn start_in(network: Option<Network>, size: Size, flags: &[&str]) -> Self {
        let dir = tempfile::tempdir().expect("a temporary folder");
        let service = Self::run(network.as_ref(), dir.path(), size, flags);
        Self { service, size, network, dir }
    }

    fn run(network: Option<&Network>, dir: &Path, size: Size, flags: &[&str]) -> Service {
        let mut arguments = match size {
            Size::ControlPlane => vec![],
            Size::Controllers => vec!["--controllers"],
            Size::Node => vec!["--node"],
            Size::Network => vec!["--network"],
        };
        arguments.push("--");
        arguments.extend_from_slice(flags);
        let Some(network) = network else { return Service::script("cluster.sh", dir, &arguments) };
        Service::start(network.command(repository().join("lab/cluster.sh")).arg("run").arg(dir).args(arguments))
    }

    /// Stops the cluster, and keeps its data for [`Cluster::restart`].
    pub fn stop(&mut self) {
        self.service.stop();
    }

    /// Starts the cluster again with these kube-apiserver flags. It keeps its address, its keys and its data.
    pub fn restart(&mut self, flags: &[&str]) {
        self.stop();
        self.service = Self::run(self.network.as_ref(), self.dir.path(), self.size, flags);
    }

    /// The path of an admin's kubeconfig.
    pub fn kubeconfig(&self) -> &str {
        &self.service.address
    }

    /// Sends a signal to the API server. `STOP` makes it hang, and `CONT` wakes it.
    pub fn signal(&self, signal: &str) {
        let pid = std::fs::read_to_string(self.dir.path().join("apiserver.pid")).expect("the API server's pid");
        let status = Command::new("kill").args(["-s", signal, pid.trim()]).status().expect("kill runs");
        assert!(status.success());
    }
}
