//! Applying a manifest of objects of any kind.

use http::Method;
use keelward_authority::{
    Error, Permit, Result,
    actions::{ImpliedCreation, Look, Relayed, Serving},
};
use keelward_kubernetes::masking::is_masked_copy;
use keelward_policy::load::{Source, parse_manifest};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::change::object_path;
use crate::relay::{Content, Relay, attributes_of, request};

const LARGEST_MANIFEST: usize = 4 << 20;
const MOST_OBJECTS: usize = 500;
/// What an export from kubectl carries, and an apply would be refused for.
const SERVER_FIELDS: [&str; 5] = ["managedFields", "resourceVersion", "uid", "creationTimestamp", "generation"];

/// One object that may be applied.
struct Permitted {
    /// Such as `Deployment shop/web`.
    description: String,
    permit: Permit<Relayed>,
    object: Value,
}

impl Relay {
    /// Applies each object on the server side, once all of them are permitted. Returns their kinds and names.
    pub async fn apply(&self, manifest: String, default_namespace: Option<&str>, dry_run: bool) -> Result<Vec<String>> {
        self.operation().look(self.state(), Look::ManifestErrors(self.cluster()))?;
        let mut permitted = Vec::new();
        for object in objects_in(manifest)? {
            permitted.push(self.permit_apply(object, default_namespace, dry_run).await?);
        }

        let mut applied = Vec::new();
        for Permitted { description, permit, object } in permitted {
            match self.submit::<IgnoredAny>(&permit, Content::apply_patch(&object)?).await {
                Ok(_) => applied.push(description),
                Err(Error::BadInput(why)) => {
                    return Err(Error::BadInput(format!("{description} (after {} others): {why}", applied.len())));
                }
                Err(Error::Refused(why)) if !applied.is_empty() => {
                    return Err(Error::Refused(format!("{description} (after {} others): {why}", applied.len())));
                }
                Err(other) => return Err(other),
            }
        }
        Ok(applied)
    }

    async fn permit_apply(
        &self,
        mut object: Value,
        default_namespace: Option<&str>,
        dry_run: bool,
    ) -> Result<Permitted> {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
        let (Some(api_version), Some(kind), Some(name)) = (text("/apiVersion"), text("/kind"), text("/metadata/name"))
        else {
            return Err(Error::bad_input("every object of a manifest needs apiVersion, kind and metadata.name"));
        };
        if is_masked_copy(&object) {
            return Err(Error::bad_input(format!(
                "{kind} {name} is a masked copy, and applying it would erase the values that it hides"
            )));
        }
        let of = self.discover(api_version, kind).await?;
        let namespace = if of.namespaced { text("/metadata/namespace").or(default_namespace) } else { None };

        let mut query = vec![("fieldManager", "keelward-api"), ("force", "true")];
        if dry_run {
            query.push(("dryRun", "All"));
        }
        let request = request(Method::PATCH, &object_path(&of, namespace, name)?, &query)?;
        let routed = self.route(attributes_of(&request)?).await?;
        let permit = self.permit_routed(&routed, &request, Serving::Plain).await?;
        // An apply can create. The gateway would refuse it too, but only after the objects before it were applied.
        if let Some(creation) = routed.implied_creation(true) {
            let _decided_again_by_the_gateway =
                ImpliedCreation::permit(self.operation(), &self.route(&creation).await?).await?;
        }

        let description = match namespace {
            Some(namespace) => format!("{kind} {namespace}/{name}"),
            None => format!("{kind} {name}"),
        };
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.retain(|key, _| !SERVER_FIELDS.contains(&key.as_str()));
        }
        Ok(Permitted { description, permit, object })
    }
}

/// The objects of a manifest, with each `List` opened and empty documents left out.
fn objects_in(manifest: String) -> Result<Vec<Value>> {
    if manifest.len() > LARGEST_MANIFEST {
        return Err(Error::bad_input(format!("a manifest is limited to {} MiB", LARGEST_MANIFEST >> 20)));
    }
    // The parser's words could quote a Secret's value.
    let documents = parse_manifest(&Source::new("manifest", manifest)).map_err(|problem| {
        let place = problem.position.map(|position| format!(" at line {}", position.line)).unwrap_or_default();
        Error::bad_input(format!("the manifest is not valid YAML, or is past a limit on YAML{place}"))
    })?;

    let mut objects = Vec::new();
    for document in documents {
        match document["items"].as_array() {
            Some(items) if document["kind"] == "List" => objects.extend(items.iter().cloned()),
            _ => objects.push(document),
        }
    }
    objects.retain(|object| !object.as_object().is_some_and(Map::is_empty));
    if !(1..=MOST_OBJECTS).contains(&objects.len()) {
        return Err(Error::bad_input(format!("a manifest holds 1 to {MOST_OBJECTS} objects")));
    }
    Ok(objects)
}
