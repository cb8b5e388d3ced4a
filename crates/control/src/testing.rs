//! A control plane for tests, on a new SQLite database and with no gateway. It panics where the product would fail,
//! and needs a runtime with several threads.

use std::sync::Arc;

use keelward_authority::{AutomationActor, Operation, SystemActor, testing::caller};
use keelward_identity::Identity;
use keelward_store::testing::TestLedger;
use tempfile::TempDir;

use crate::control::{Control, GatewayAddress};

/// A running control plane.
pub struct TestControl {
    /// What the code under test is given.
    pub control: Arc<Control>,
    /// For a test of automation to take.
    pub automation: Option<AutomationActor>,
    /// Acts as the policy follower.
    pub policy_follower: SystemActor,
    /// Acts as a command on the server's machine.
    pub host: SystemActor,
    _folder: TempDir,
}

impl TestControl {
    /// Starts from a policy, written as YAML documents. It must hold no credential.
    pub async fn new(policy: &str) -> Self {
        let TestLedger { ledger, actors, folder } = TestLedger::new(policy).await;
        let identity = Identity::new(ledger.clone(), actors.authenticator).await.expect("a signing key");
        let ca = rcgen::generate_simple_self_signed(Vec::<String>::new()).expect("a certificate").cert.pem();
        let gateway = GatewayAddress { address: "127.0.0.1:9".into(), ca };
        Self {
            control: Control::new(ledger, identity, gateway).expect("a client"),
            automation: Some(actors.automation),
            policy_follower: actors.policy_follower,
            host: actors.host,
            _folder: folder,
        }
    }

    /// A new operation of a caller whose credential never ends.
    pub fn operation(&self, principal: &str) -> Operation {
        Operation::new(self.control.authority(), caller(principal), "test", None)
    }
}
