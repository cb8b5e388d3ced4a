//! The URLs of the objects that make up an installation.

use keelward_kubernetes::{
    installation::{AGENT, Account, CONFIG_MAP, SYSTEM_NAMESPACE},
    rbac::Kind,
};
use keelward_policy::rbac::Id;

pub(crate) fn system_namespace() -> String {
    format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}")
}

pub(crate) fn secrets() -> String {
    format!("{}/secrets", system_namespace())
}

pub(crate) fn secret(name: &str) -> String {
    format!("{}/{name}", secrets())
}

pub(crate) fn config_map() -> String {
    format!("{}/configmaps/{CONFIG_MAP}", system_namespace())
}

pub(crate) fn service_account(account: Account) -> String {
    format!("{}/serviceaccounts/{}", system_namespace(), account.name())
}

pub(crate) fn agent_deployment() -> String {
    format!("/apis/apps/v1/namespaces/{SYSTEM_NAMESPACE}/deployments/{AGENT}")
}

/// Where an account's tokens are asked for.
pub(crate) fn token(account: Account) -> String {
    format!("{}/token", service_account(account))
}

/// An account's own role or binding, which has the account's name.
pub(crate) fn rbac_of(account: Account, kind: Kind) -> String {
    let namespace = match kind {
        Kind::Role | Kind::RoleBinding => Some(SYSTEM_NAMESPACE.into()),
        Kind::ClusterRole | Kind::ClusterRoleBinding => None,
    };
    kind.path(&Id { namespace, name: account.name().into() })
}

#[cfg(test)]
mod tests {
    use http::Method;
    use keelward_authority::actions::{ProjectorTask, ProjectorWrite};
    use keelward_kubernetes::request::{self, Target};
    use keelward_lab::check_each;

    use super::*;
    use crate::fixtures::id;

    fn covers(task: ProjectorTask, method: &Method, path: &str) -> bool {
        let Ok(Target::Resource(write)) = request::parse(method, path, None) else { return false };
        ProjectorWrite { cluster: "prod".parse().unwrap(), task }.covers(&write)
    }

    #[test]
    fn each_write_is_covered_by_its_own_task_and_not_by_the_policy_followers() {
        let projected = Kind::RoleBinding.path(&id("payments/keelward:role:default:developer"));
        let cases = [
            (ProjectorTask::SyncRbac, Method::PUT, projected.clone()),
            (ProjectorTask::RepairRbac(String::new()), Method::DELETE, projected),
            (ProjectorTask::RenewTokens, Method::POST, token(Account::Gateway)),
            (ProjectorTask::RotateTokens, Method::POST, secrets()),
            (ProjectorTask::RotateTokens, Method::POST, token(Account::Projector)),
            (ProjectorTask::RevokeOldTokens, Method::DELETE, secret("anchor")),
            (ProjectorTask::Configure, Method::PATCH, config_map()),
            (ProjectorTask::Uninstall, Method::PUT, rbac_of(Account::Projector, Kind::ClusterRole)),
            (ProjectorTask::Uninstall, Method::DELETE, rbac_of(Account::Gateway, Kind::RoleBinding)),
            (ProjectorTask::Uninstall, Method::DELETE, secret("anchor")),
            (ProjectorTask::Uninstall, Method::DELETE, service_account(Account::Gateway)),
            (ProjectorTask::Uninstall, Method::DELETE, config_map()),
            (ProjectorTask::Uninstall, Method::DELETE, system_namespace()),
        ];
        check_each(cases, |(task, method, path)| {
            assert!(covers(task, &method, &path));
            assert!(!covers(ProjectorTask::ReportPolicyStatus, &method, &path));
        });
    }
}
