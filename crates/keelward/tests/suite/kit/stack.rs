//! A Keelward server with a cluster, which is where most tests begin.

use std::sync::{Arc, Mutex, Weak};

use keelward_lab::{Cluster, Size};
use serde_json::json;

use super::{
    agent::Agent,
    cluster::{create, kubectl, start_pod},
    manifests::namespace,
    run::Run,
    server::Server,
    user::User,
};

/// A server, and one cluster that is registered as `prod` with `env=prod`.
pub struct Stack {
    /// The Keelward server.
    pub server: Server,
    /// The agent, if `prod` is reached through one.
    pub agent: Option<Agent>,
    /// The cluster `prod`.
    pub cluster: Cluster,
    /// The server's built-in admin, `keelward:admin`.
    pub admin: User,
}

/// With `KEELWARD_LAB_ROUTE=agent`, every stack has an agent, and a cluster that the stack starts itself is private.
fn goes_through_agents() -> bool {
    std::env::var_os("KEELWARD_LAB_ROUTE").is_some_and(|route| route == "agent")
}

impl Stack {
    /// Registers the cluster with the server, and adds the Boundary `acme`. A private cluster gets an agent.
    pub fn new(server: Server, cluster: Cluster) -> Self {
        if cluster.network.is_some() || goes_through_agents() {
            return Self::with_agent(server, cluster);
        }
        server.admin().add_cluster("prod", &cluster);
        Self::of_registered(server, None, cluster)
    }

    /// The same, with an agent whether or not the cluster is private.
    pub fn with_agent(server: Server, cluster: Cluster) -> Self {
        let agent = Agent::register(&server, &cluster);
        Self::of_registered(server, Some(agent), cluster)
    }

    fn of_registered(server: Server, agent: Option<Agent>, cluster: Cluster) -> Self {
        let admin = server.admin();
        admin.apply("Boundary acme {}");
        Self { server, agent, cluster, admin }
    }

    /// Starts a stack for one test alone, which may restart it, break it or change all of its policy.
    pub fn own(size: Size) -> Self {
        let cluster = if goes_through_agents() { Cluster::start_private(size) } else { Cluster::start(size, &[]) };
        Self::new(Server::start(""), cluster)
    }

    /// The stack of all tests that run at the same time. Each must keep to names of its own, for its namespaces, people
    /// and policy objects. It stops when the last of them ends, and the next caller starts another.
    pub fn shared() -> Arc<Self> {
        static SHARED: Mutex<Weak<Stack>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if let Some(stack) = shared.upgrade() {
            return stack;
        }
        let size = if std::env::var_os("KEELWARD_LAB_NO_NODE").is_some() { Size::Controllers } else { Size::Node };
        let stack = Arc::new(Self::own(size));
        *shared = Arc::downgrade(&stack);
        stack
    }

    /// kubectl as the cluster's own admin. [`User::kubectl`] is the one that goes through the gateway.
    pub fn kubectl(&self, line: &str) -> Run {
        kubectl(&self.cluster, line)
    }

    /// Creates the namespace `<name>`, and the resource group `/acme/<name>`, which covers it and `<name>-*`.
    pub fn add_resource_group(&self, name: &str) {
        create(&self.cluster, [namespace(name, json!({}))]);
        self.admin.apply(&format!("ResourceGroup {name} {{boundary: acme, namespaces: [{name}, \"{name}-*\"]}}"));
    }

    /// Gives `<role>@<group>.example` that built-in Role in the resource group, by the binding `<group>-<role>`.
    /// Returns that person, with the group's namespace as their default.
    pub fn user_with_role(&self, role: &str, group: &str) -> User {
        let who = format!("{role}@{group}.example");
        self.admin.apply(&format!("RoleBinding {group}-{role} {{role: keelward-builtin/{role}, scope: /acme/{group}, subjects: {{people: [{who}]}}}}"));
        self.server.user(&who).in_namespace(group)
    }

    /// [`start_pod`], in `prod`.
    pub fn pod(&self, namespace: &str) {
        start_pod(&self.cluster, namespace);
    }
}
