//! The admission policy and its binding as objects: building them, and telling whether a cluster's are whole.

use aws_lc_rs::digest::{SHA256, digest};
use k8s_openapi::{
    api::{
        admissionregistration::v1::{
            MatchResources, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
            ValidatingAdmissionPolicyBindingSpec, ValidatingAdmissionPolicySpec,
        },
        core::v1::ConfigMap,
    },
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use keelward_policy::routes::{Seal, SealedPrincipals};
use kube_core::ApiResource;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    exposure::Exposure,
    names::{ADMISSION_GROUP, ADMISSION_PREFIX},
    requests::resource_rules,
    rules,
    sighting::AnyObject,
    variables::{sealed_variables, variables},
};
use crate::{
    installation::SYSTEM_NAMESPACE,
    object::{managed_metadata, to_json},
};

const DIGEST_ANNOTATION: &str = "keelward.dev/digest";
const DENY_ANNOTATION: &str = "keelward.dev/deny";
const PROBE_ANNOTATION: &str = "keelward.dev/probe";
const LONGEST_READABLE_NAME: usize = 40;

/// The two objects that a seal takes. They have the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AdmissionKind {
    /// The rules.
    Policy,
    /// What puts them in force.
    Binding,
}

impl AdmissionKind {
    /// Both, in the order in which to write them.
    pub const ALL: [Self; 2] = [Self::Policy, Self::Binding];

    /// Its names, for listing and watching.
    pub fn resource(self) -> ApiResource {
        match self {
            Self::Policy => ApiResource::erase::<ValidatingAdmissionPolicy>(&()),
            Self::Binding => ApiResource::erase::<ValidatingAdmissionPolicyBinding>(&()),
        }
    }

    /// The path of its collection.
    pub fn collection(self) -> String {
        format!("/apis/{ADMISSION_GROUP}/v1/{}", self.resource().plural)
    }

    /// The path of one object.
    pub fn path(self, name: &str) -> String {
        format!("{}/{name}", self.collection())
    }

    /// The digest of an object's `spec`. A field that only a later Kubernetes has, and may fill in, is left out.
    fn digest_of(self, spec: &Value) -> String {
        fn known<T: DeserializeOwned + Serialize>(spec: &Value) -> String {
            digest_of(&T::deserialize(spec).ok())
        }
        match self {
            Self::Policy => known::<ValidatingAdmissionPolicySpec>(spec),
            Self::Binding => known::<ValidatingAdmissionPolicyBindingSpec>(spec),
        }
    }
}

/// What a cluster should hold for one seal.
pub struct AdmissionPolicy {
    /// The name of both objects.
    pub name: String,
    /// The probe that only a policy for the same Secrets and the same people refuses.
    pub probe: String,
    policy: Value,
    binding: Value,
}

impl AdmissionPolicy {
    /// Builds both objects, with every default that the API server would fill in.
    pub fn new(seal: &Seal, who: &SealedPrincipals, exposure: &Exposure, user_prefix: &str) -> Self {
        let name = name_for(seal);
        let conditions = rules::match_conditions(seal, who, user_prefix);
        let probe = format!("{}-{}", probe_for(seal), &digest_of(&conditions)[..16]);
        let spec = ValidatingAdmissionPolicySpec {
            failure_policy: Some("Fail".into()),
            match_constraints: Some(MatchResources {
                match_policy: Some("Equivalent".into()),
                namespace_selector: Some(LabelSelector::default()),
                object_selector: Some(LabelSelector::default()),
                resource_rules: Some(resource_rules()),
                ..Default::default()
            }),
            match_conditions: Some(conditions),
            variables: Some(variables(seal, exposure)),
            validations: Some(rules::validations(seal, user_prefix, &[probe_for(seal), probe.clone()])),
            ..Default::default()
        };
        let binding_spec = ValidatingAdmissionPolicyBindingSpec {
            policy_name: Some(name.clone()),
            validation_actions: Some(vec!["Deny".into()]),
            ..Default::default()
        };

        let metadata = |digest: String| {
            let mut metadata = managed_metadata(None, &name);
            let deny = seal.deny.reference().to_string();
            metadata.annotations = Some([(DENY_ANNOTATION.into(), deny), (DIGEST_ANNOTATION.into(), digest)].into());
            metadata
        };
        let mut policy =
            ValidatingAdmissionPolicy { metadata: metadata(digest_of(&spec)), spec: Some(spec), status: None };
        policy.metadata.annotations.get_or_insert_default().insert(PROBE_ANNOTATION.into(), probe.clone());
        let binding =
            ValidatingAdmissionPolicyBinding { metadata: metadata(digest_of(&binding_spec)), spec: Some(binding_spec) };
        Self { policy: to_json(&policy), binding: to_json(&binding), name, probe }
    }

    /// One of the two objects.
    pub fn object(&self, kind: AdmissionKind) -> &Value {
        match kind {
            AdmissionKind::Policy => &self.policy,
            AdmissionKind::Binding => &self.binding,
        }
    }

    /// Whether a cluster's object is this very one.
    pub fn is(&self, kind: AdmissionKind, installed: &Installed) -> bool {
        installed.is_whole && self.object(kind)["metadata"]["annotations"][DIGEST_ANNOTATION] == installed.digest
    }
}

/// What is kept of one of the two objects, as a cluster has it.
#[derive(Debug, Clone, PartialEq)]
pub struct Installed {
    /// Its `resourceVersion`.
    pub version: Option<String>,
    /// Whether its `spec` is the one that it was written with.
    pub is_whole: bool,
    /// What [`AdmissionPolicy::probe`] was then. A binding has none.
    pub probe: Option<String>,
    digest: String,
}

impl Installed {
    /// Reads an object of this kind.
    pub fn read(kind: AdmissionKind, object: &AnyObject) -> Self {
        let annotation = |key: &str| object.metadata.annotations.as_ref()?.get(key).cloned();
        let digest = kind.digest_of(&object.fields["spec"]);
        Self {
            version: object.metadata.resource_version.clone(),
            is_whole: annotation(DIGEST_ANNOTATION).as_ref() == Some(&digest),
            probe: annotation(PROBE_ANNOTATION),
            digest,
        }
    }
}

/// The name of a seal's objects. Kubernetes allows less in a name than a deny may have, so a digest tells them apart.
pub fn name_for(seal: &Seal) -> String {
    let words = seal.deny.name.to_lowercase().replace(['.', '_'], "-");
    let readable = &words[..words.len().min(LONGEST_READABLE_NAME)];
    format!("{ADMISSION_PREFIX}{readable}-{}", &digest_of(&seal.group())[..10])
}

/// The probe that only a policy for just these Secrets refuses, whomever it names.
pub fn probe_for(seal: &Seal) -> String {
    format!("{}-{}", name_for(seal), &digest_of(&sealed_variables(seal))[..16])
}

/// The ConfigMap whose creation, as a dry run, is a probe.
pub fn probe_object(probe: &str) -> Value {
    to_json(&ConfigMap { metadata: managed_metadata(Some(SYSTEM_NAMESPACE), probe), ..Default::default() })
}

fn digest_of(value: &impl Serialize) -> String {
    hex::encode(digest(&SHA256, to_json(value).to_string().as_bytes()))
}
