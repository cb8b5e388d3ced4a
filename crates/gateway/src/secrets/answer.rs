//! Masking a cluster's answer. What cannot be masked is withheld.

use http::{Response, header};
use keelward_authority::Result;
use keelward_fleet::{Body, full_body};
use keelward_kubernetes::{
    masking::{Event, Form, Object, Unmaskable},
    request::Attributes,
};

use super::list;
use crate::bodies;

/// The same answer without the values of its Secrets. A list or a watch passes one Secret at a time.
pub(crate) async fn mask(response: Response<Body>, attributes: &Attributes, form: Form) -> Result<Response<Body>> {
    let (mut head, body) = response.into_parts();
    head.headers.remove(header::CONTENT_LENGTH);
    let masked = match &*attributes.verb {
        "watch" if head.status.is_success() => bodies::rewrite_lines(body, move |line| mask_event(line, form)),
        "list" if head.status.is_success() => list::masked(body, form),
        // It is one Secret, or the `Status` of a failure.
        _ => mask_object(body, form).await?,
    };
    Ok(Response::from_parts(head, masked))
}

fn mask_event(line: &[u8], form: Form) -> Result<Vec<u8>> {
    let event: Event = serde_json::from_slice(line).map_err(|_| Unmaskable)?;
    let masked = serde_json::to_vec(&event.masked(form)).map_err(|_| Unmaskable)?;
    Ok(masked)
}

async fn mask_object(body: Body, form: Form) -> Result<Body> {
    let object = bodies::parse_json::<Object>(body).await.ok_or(Unmaskable)?;
    let masked = serde_json::to_vec(&object.masked(form)).map_err(|_| Unmaskable)?;
    Ok(full_body(masked))
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;
    use keelward_lab::check_each;

    use super::*;

    const SECRET: &str = r#"{"metadata": {"name": "db"}, "data": {"password": "planted"}}"#;

    /// What the client would read, or the error that it would get.
    async fn masked_text(verb: &'static str, answer: String) -> Result<String, String> {
        let attributes = Attributes { verb: verb.into(), resource: "secrets".into(), ..Attributes::default() };
        let response = mask(Response::new(full_body(answer)), &attributes, Form::Masked).await;
        let body = response.map_err(|error| error.to_string())?.into_body();
        let bytes = body.collect().await.map_err(|error| error.to_string())?.to_bytes();
        Ok(String::from_utf8(bytes.to_vec()).unwrap())
    }

    #[tokio::test]
    async fn an_answer_to_any_verb_is_masked_or_else_withheld() {
        let answers = [
            ("get", SECRET.to_owned()),
            ("list", format!(r#"{{"items": [{SECRET}]}}"#)),
            ("watch", format!("{{\"type\": \"ADDED\", \"object\": {SECRET}}}\n")),
        ];
        let mut results = Vec::new();
        for (verb, answer) in answers {
            let from_json = masked_text(verb, answer).await;
            let from_yaml = masked_text(verb, "password: planted\n".into()).await;
            results.push((verb, from_json, from_yaml));
        }
        check_each(results, |(_, from_json, from_yaml)| {
            let text = from_json.unwrap();
            assert!(text.contains(r#""password":"(hidden)""#));
            assert!(!text.contains("planted"));
            assert_eq!(from_yaml, Err(Unmaskable.to_string()));
        });
    }
}
