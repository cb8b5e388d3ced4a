//! The patch with which `kubectl rollout restart` restarts a workload.
use jiff::Timestamp;
use serde_json::{Value, json};

const ANNOTATION: &str = "kubectl.kubernetes.io/restartedAt";

/// No such patch is longer, so a longer body need not be read.
pub const LONGEST_PATCH: u64 = 512;

/// The merge patch that restarts a workload, and changes nothing else.
pub fn patch(time: Timestamp) -> Value {
    with_annotation(&time.to_string())
}

/// The time that a merge patch gives, if it is a restart and nothing else.
pub fn time_in(body: &[u8]) -> Option<Timestamp> {
    let given: Value = serde_json::from_slice(body).ok()?;
    let time = given["spec"]["template"]["metadata"]["annotations"][ANNOTATION].as_str()?;
    if given == with_annotation(time) { time.parse().ok() } else { None }
}

fn with_annotation(value: &str) -> Value {
    json!({"spec": {"template": {"metadata": {"annotations": {ANNOTATION: value}}}}})
}

#[cfg(test)]
mod tests {
    use keelward_lab::check_each;

    use super::*;

    #[test]
    fn a_patch_is_a_restart_only_if_it_is_nothing_else() {
        let restart = with_annotation("2031-01-01T02:00:00+02:00");
        assert_eq!(time_in(restart.to_string().as_bytes()), "2031-01-01T00:00:00Z".parse().ok());

        let places = ["", "/spec", "/spec/template", "/spec/template/metadata", "/spec/template/metadata/annotations"];
        check_each(places, |place| {
            let mut more = restart.clone();
            more.pointer_mut(place).unwrap()["$patch"] = "replace".into();
            assert_eq!(time_in(more.to_string().as_bytes()), None);
        });
        check_each([with_annotation("soon"), json!([restart]), json!({})], |other| {
            assert_eq!(time_in(other.to_string().as_bytes()), None);
        });
    }
}
