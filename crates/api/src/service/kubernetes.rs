//! Reading and changing objects in a cluster, as the caller.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{Method, header::CONTENT_TYPE};
use keelward_authority::{Error, Permit, Result};
use keelward_gateway::{REDACT_HEADER, is_masked_copy, mask_secret};
use keelward_policy::load::{Source, parse_manifest};
use reqwest::RequestBuilder;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::relay::{Collection, Relay, Spot, fetch};

const READ_METADATA: &str = "k8s/secrets/readMetadata";
const LARGEST_MANIFEST: usize = 4 << 20;
const MOST_OBJECTS: usize = 500;
pub const LARGEST_PAGE: usize = 500;

pub struct Page {
    /// Each with its collection's plural.
    pub items: Vec<(String, Value)>,
    pub next: Option<String>,
}

/// Where a listing stopped: in which collection and namespace, and the cluster's own token for the rest.
#[derive(Default, Serialize, Deserialize)]
struct Cursor(usize, Option<String>, String);

fn is_secrets(of: &Collection) -> bool {
    of.api_version == "v1" && of.plural == "secrets"
}

/// Secrets are read by their metadata whenever that will do, so that only a real look is audited as one.
fn least_action<'a>(action: &'a str, of: &Collection, spot: &Spot) -> &'a str {
    if is_secrets(of) && (spot.allows(READ_METADATA) || !spot.allows(action)) { READ_METADATA } else { action }
}

/// Someone with `reveal` alone gets whole Secrets from the gateway, so they are masked here too.
fn masked_if_secret(of: &Collection, object: Value) -> Result<Value> {
    if is_secrets(of) { mask_secret(object) } else { Ok(object) }
}

impl Relay {
    async fn begin_read(
        &self,
        verb: &str,
        of: &Collection,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Result<RequestBuilder> {
        let (action, spot) = self.locate(verb, of, namespace, name).await?;
        let action = least_action(action, of, &spot);
        let request = self.request(Method::GET, &of.path(namespace, name)?, &spot.read(action)?)?;
        Ok(if action == READ_METADATA { request.header(REDACT_HEADER, "true") } else { request })
    }

    /// Where the caller may list: everywhere at once, or failing that in each of these namespaces.
    pub async fn places(
        &self,
        namespace: Option<&str>,
        allowed: impl Fn(&Spot) -> bool,
    ) -> Result<Vec<Option<String>>> {
        if allowed(&self.spot(namespace, None).await?) {
            return Ok(vec![namespace.map(Into::into)]);
        }
        let mut places = Vec::new();
        for name in self.namespaces().await?.keys().filter(|_| namespace.is_none()) {
            places.extend(allowed(&self.spot(Some(name), None).await?).then(|| Some(name.clone())));
        }
        Ok(places)
    }

    /// A page of what the caller may see of these collections. If that is nothing at all, it is a refusal.
    pub async fn list(
        &self,
        collections: &[Collection],
        namespace: Option<&str>,
        first: usize,
        after: Option<&str>,
    ) -> Result<Page> {
        if !(1..=LARGEST_PAGE).contains(&first) {
            return Err(Error::bad_input(format!("a page has 1 to {LARGEST_PAGE} items")));
        }
        let decode = |text| serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok();
        let Cursor(start, start_in, mut token) =
            after.map_or(Some(Cursor::default()), decode).ok_or_else(|| Error::bad_input("that is not a cursor"))?;
        let mut sources = Vec::new();
        for (index, of) in collections.iter().enumerate() {
            let (action, _) = self.locate("list", of, namespace, None).await?;
            let places = match of.namespaced {
                true => self.places(namespace, |spot| spot.allows(least_action(action, of, spot))).await?,
                false => vec![None],
            };
            sources.extend(places.into_iter().map(|place| (index, place)));
        }
        if sources.is_empty() {
            sources.push((0, namespace.map(Into::into)));
        }
        let mut sources =
            sources.into_iter().skip_while(|(index, place)| (index, place) < (&start, &start_in)).peekable();
        token = if sources.peek() == Some(&(start, start_in.clone())) { token } else { String::new() };

        let mut items = Vec::new();
        while let Some((index, place)) = sources.peek().filter(|_| items.len() < first) {
            let of = &collections[*index];
            let request = match &*of.plural {
                // The gateway shows each caller their own.
                "namespaces" => {
                    self.request(Method::GET, &of.path(None, None)?, &self.permit_open("api/ownNamespaces")?)?
                }
                _ => self.begin_read("list", of, place.as_deref(), None).await?,
            };
            let mut list: Value =
                fetch(request.query(&[("limit", &(first - items.len()).to_string()), ("continue", &token)])).await?;
            token = list["metadata"]["continue"].as_str().unwrap_or_default().into();
            if let Value::Array(found) = list["items"].take() {
                for item in found {
                    items.push((of.plural.clone(), masked_if_secret(of, item)?));
                }
            }
            sources.next_if(|_| token.is_empty());
        }
        let next = sources
            .next()
            .map(|(index, place)| BASE64_URL_SAFE_NO_PAD.encode(json!(Cursor(index, place, token)).to_string()));
        Ok(Page { items, next })
    }

    /// One object. A Secret is masked unless `reveal` is set.
    pub async fn get(&self, of: &Collection, namespace: Option<&str>, name: &str, reveal: bool) -> Result<Value> {
        if is_secrets(of) && reveal {
            let permit = self.spot(namespace, Some(name)).await?.write("k8s/secrets/reveal").await?;
            return fetch(self.request(Method::GET, &of.path(namespace, Some(name))?, &permit)?).await;
        }
        let object = fetch(self.begin_read("get", of, namespace, Some(name)).await?).await?;
        masked_if_secret(of, object)
    }

    /// What a kind is called in URLs. Where the catalogue knows, a refusal can name the action that is missing.
    pub async fn discover(&self, api_version: &str, kind: &str) -> Result<Collection> {
        let (catalogue, guess) =
            (self.state.policy.catalogue(), Collection::new(api_version, &format!("{}s", kind.to_lowercase())));
        if let Some(read) = catalogue.for_request(guess.group(), &guess.plural, "get") {
            return Ok(Collection { namespaced: catalogue[read].class.is_namespaced(), ..guess });
        }
        let list: Value =
            fetch(self.request(Method::GET, &Collection::root(api_version)?, &self.permit_open("api/discovery")?)?)
                .await?;
        let found = list["resources"].as_array().into_iter().flatten().find_map(|resource| {
            let plural = resource["name"].as_str().filter(|name| {
                !name.contains('/') && resource["kind"].as_str().is_some_and(|named| named.eq_ignore_ascii_case(kind))
            })?;
            Some(Collection {
                api_version: api_version.into(),
                plural: plural.into(),
                namespaced: resource["namespaced"] == true,
            })
        });
        found.ok_or_else(|| Error::NotFound(format!("the cluster has no kind {kind:?} in {api_version}")))
    }

    async fn permit_change(
        &self,
        verb: &str,
        of: &Collection,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Result<Permit> {
        if of.namespaced && namespace.is_none() {
            return Err(Error::bad_input(format!("{} are namespaced, and no namespace was given", of.plural)));
        }
        let (action, spot) = self.locate(verb, of, namespace, name).await?;
        spot.write(action).await
    }

    pub async fn patch(&self, of: &Collection, namespace: Option<&str>, name: &str, patch: &Value) -> Result<Value> {
        let permit = self.permit_change("patch", of, namespace, Some(name)).await?;
        let request = self.request(Method::PATCH, &of.path(namespace, Some(name))?, &permit)?;
        fetch(request.header(CONTENT_TYPE, "application/merge-patch+json").body(patch.to_string())).await
    }

    pub async fn scale(&self, of: &Collection, namespace: Option<&str>, name: &str, replicas: u32) -> Result<()> {
        let of = Collection { plural: format!("{}/scale", of.plural), ..of.clone() };
        self.patch(&of, namespace, name, &json!({"spec": {"replicas": replicas}})).await.map(drop)
    }

    /// As `kubectl rollout restart` does it.
    pub async fn restart(&self, of: &Collection, namespace: Option<&str>, name: &str) -> Result<()> {
        let annotations = json!({"kubectl.kubernetes.io/restartedAt": jiff::Timestamp::now()});
        self.patch(of, namespace, name, &json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}))
            .await
            .map(drop)
    }

    pub async fn delete(&self, of: &Collection, namespace: Option<&str>, name: &str) -> Result<()> {
        let permit = self.permit_change("delete", of, namespace, Some(name)).await?;
        let request = self.request(Method::DELETE, &of.path(namespace, Some(name))?, &permit)?;
        fetch::<Value>(request.json(&json!({"propagationPolicy": "Background"}))).await.map(drop)
    }

    pub async fn create_namespace(&self, name: &str, labels: &Value) -> Result<Value> {
        let of = Collection::new("v1", "namespaces");
        let request = self.request(
            Method::POST,
            &of.path(None, None)?,
            &self.permit_change("create", &of, None, Some(name)).await?,
        )?;
        fetch(
            request
                .json(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})),
        )
        .await
    }

    /// Applies each object on the server side, once all of them are permitted. Returns their names.
    pub async fn apply(&self, manifest: String, default_namespace: Option<&str>, dry_run: bool) -> Result<Vec<String>> {
        let _permit = self.permit_open("api/applyManifest")?;
        if manifest.len() > LARGEST_MANIFEST {
            return Err(Error::bad_input(format!("a manifest is limited to {} MiB", LARGEST_MANIFEST >> 20)));
        }
        // The parser's words could quote a Secret's value.
        let documents = parse_manifest(&Source::new("manifest", manifest)).map_err(|problem| {
            Error::bad_input(format!(
                "the manifest is not valid YAML, or is past a limit on YAML{}",
                problem.position.map(|at| format!(" at line {}", at.line)).unwrap_or_default()
            ))
        })?;
        let objects = documents.into_iter().flat_map(|document| {
            document["items"].as_array().filter(|_| document["kind"] == "List").cloned().unwrap_or(vec![document])
        });
        let objects: Vec<_> = objects.filter(|object| *object != json!({})).collect();
        if !(1..=MOST_OBJECTS).contains(&objects.len()) {
            return Err(Error::bad_input(format!("a manifest holds 1 to {MOST_OBJECTS} objects")));
        }
        let mut requests = Vec::new();
        for mut object in objects {
            let text = |pointer| object.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
            let (Some(api_version), Some(kind), Some(name)) =
                (text("/apiVersion"), text("/kind"), text("/metadata/name"))
            else {
                return Err(Error::bad_input("every object of a manifest needs apiVersion, kind and metadata.name"));
            };
            if is_masked_copy(&object) {
                return Err(Error::bad_input(format!(
                    "{kind} {name} is a masked copy, and applying it would erase the values that it hides"
                )));
            }
            let of = self.discover(&api_version, &kind).await?;
            let namespace = text("/metadata/namespace").or(default_namespace.map(Into::into)).filter(|_| of.namespaced);
            let permit = self.permit_change("patch", &of, namespace.as_deref(), Some(&name)).await?;
            // An apply can create. The gateway would refuse it too, but only after the objects before it were applied.
            let action_of = |verb| self.state.policy.catalogue().for_request(of.group(), &of.plural, verb);
            if action_of("create") != action_of("patch") {
                let _recorded = self.permit_change("create", &of, namespace.as_deref(), Some(&name)).await?;
            }
            // What an export from kubectl carries, and an apply would be refused for.
            object["metadata"].as_object_mut().into_iter().for_each(|metadata| {
                metadata.retain(|key, _| {
                    !["managedFields", "resourceVersion", "uid", "creationTimestamp", "generation"].contains(&&**key)
                });
            });
            let shown = format!(
                "{kind} {}{name}",
                namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default()
            );
            requests.push((shown, of.path(namespace.as_deref(), Some(&name))?, permit, object));
        }
        let mut applied = Vec::new();
        for (shown, path, permit, object) in requests {
            let query = format!("?fieldManager=keelward-api&force=true{}", if dry_run { "&dryRun=All" } else { "" });
            let request = self
                .request(Method::PATCH, &(path + &query), &permit)?
                .header(CONTENT_TYPE, "application/apply-patch+yaml");
            fetch::<Value>(request.body(object.to_string())).await.map_err(|error| match error {
                Error::BadInput(why) => Error::BadInput(format!("{shown} (after {} others): {why}", applied.len())),
                other => other,
            })?;
            applied.push(shown);
        }
        Ok(applied)
    }
}
