//! The names by which a cluster knows what belongs to seals.

/// The API group of admission policies.
pub const ADMISSION_GROUP: &str = "admissionregistration.k8s.io";
/// Begins the name of each of our admission policies, and of its binding.
pub const ADMISSION_PREFIX: &str = "keelward-seal-";
/// The group that the gateway asserts for a shell, once the admission policies have passed its pod.
pub const INSPECTED_GROUP: &str = "keelward:inspected";

/// Our own words, if this message of the API server's is a refusal by one of our policies.
pub fn refusal_in(message: &str) -> Option<&str> {
    let (_, from_policy) = message.split_once(&format!("ValidatingAdmissionPolicy '{ADMISSION_PREFIX}"))?;
    Some(from_policy.split_once("denied request: keelward: ")?.1)
}
