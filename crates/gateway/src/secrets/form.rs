//! The form in which a client asks for Secrets, and the form in which the cluster is asked for them.

use http::{HeaderMap, HeaderValue, header};
use itertools::Itertools;
use keelward_kubernetes::masking::{Form, REDACT_HEADER};

use crate::accept;

/// The form that the client expects. Only its first choice counts, because that is what the cluster would send.
pub(crate) fn form_asked_in(headers: &HeaderMap) -> Form {
    if headers.contains_key(REDACT_HEADER) {
        Form::Masked
    } else if accept::choices(headers).next().and_then(summary_parameters).is_some() {
        Form::Summary
    } else if headers.get("kubectl-command").is_some_and(|command| command == "kubectl describe") {
        Form::Description
    } else {
        Form::Whole
    }
}

/// Makes a request's headers ask for an answer that can be masked.
pub(crate) fn ask_for_maskable_answer(headers: &mut HeaderMap, form: Form) {
    let summaries = accept::choices(headers)
        .filter_map(summary_parameters)
        .map(|parameters| format!("application/json;{parameters}"))
        .join(",");
    accept::only_json(headers);
    // With no other choice left, a summary that the cluster cannot make is an error and not a whole Secret.
    if form == Form::Summary
        && let Ok(summaries) = HeaderValue::try_from(summaries)
    {
        headers.insert(header::ACCEPT, summaries);
    }
}

/// The parameters of a choice such as `application/json;as=Table;g=meta.k8s.io;v=v1`, if it asks for a summary.
fn summary_parameters(choice: &str) -> Option<&str> {
    let (_encoding, parameters) = choice.split_once(';')?;
    let is_summary = parameters.split(';').any(|parameter| {
        matches!(parameter.trim(), "as=Table" | "as=PartialObjectMetadata" | "as=PartialObjectMetadataList")
    });
    if is_summary { Some(parameters) } else { None }
}

#[cfg(test)]
mod tests {
    use keelward_lab::check_each;

    use super::*;

    #[test]
    fn only_a_request_that_expects_no_value_is_told_from_a_whole_read() {
        let table = "application/json;as=Table;v=v1;g=meta.k8s.io,application/json";
        let metadata = "application/vnd.kubernetes.protobuf; as=PartialObjectMetadataList; g=meta.k8s.io; v=v1";
        let cases = [
            ("accept", table, Form::Summary),
            ("accept", metadata, Form::Summary),
            ("accept", "application/json, */*", Form::Whole),
            ("accept", "application/json,application/json;as=Table;v=v1;g=meta.k8s.io", Form::Whole),
            ("accept", "application/vnd.kubernetes.protobuf;stream=watch", Form::Whole),
            ("kubectl-command", "kubectl describe", Form::Description),
            ("kubectl-command", "kubectl get", Form::Whole),
            ("kubectl-command", "kubectl edit", Form::Whole),
            (REDACT_HEADER, "true", Form::Masked),
        ];
        check_each(cases, |(name, value, expected)| {
            let mut headers = HeaderMap::new();
            headers.insert(name, HeaderValue::from_static(value));
            assert_eq!(form_asked_in(&headers), expected);
        });
    }

    #[test]
    fn the_cluster_is_asked_for_uncompressed_json_and_a_summary_has_no_fallback() {
        let cases = [
            (Form::Summary, "application/json;as=Table,application/json", "application/json;as=Table"),
            (Form::Summary, "application/vnd.kubernetes.protobuf;as=Table", "application/json;as=Table"),
            (Form::Description, "application/vnd.kubernetes.protobuf, */*", "application/json"),
            (Form::Masked, "application/yaml, application/json;as=Table", "application/json;as=Table,application/json"),
        ];
        check_each(cases, |(form, given, expected)| {
            let mut headers = HeaderMap::new();
            headers.insert(header::ACCEPT, HeaderValue::from_static(given));
            headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
            ask_for_maskable_answer(&mut headers, form);
            assert_eq!(headers[header::ACCEPT], expected);
            assert!(!headers.contains_key(header::ACCEPT_ENCODING));
        });
    }
}
