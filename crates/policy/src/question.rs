//! A request as people and scripts write it.

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;

use crate::{
    ClusterRef, Invalid, Item, Kubernetes, Request, Resource,
    catalogue::{ActionId, Catalogue, Class},
    syntax::{Labels, NAMESPACE_NAME_LABEL, Principal, is_namespace_byte},
};

/// Keys other than these are ignored, so that a line can carry its own notes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    #[serde(rename = "as")]
    pub principal: Principal,
    pub action: String,
    pub resource: Option<Subject>,
    pub target: Option<Item>,
}

/// The resource that a question is about.
#[derive(Debug, Clone, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Subject {
    Kubernetes(Place),
    #[serde(untagged)]
    Platform(Item),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Place {
    pub cluster: String,
    /// Omitted: a server supplies the cluster's real labels; offline there are none.
    pub cluster_labels: Option<Labels>,
    pub namespace: Option<String>,
    pub namespace_labels: Option<Labels>,
    pub name: Option<String>,
}

impl<'de> Deserialize<'de> for Subject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut fields = serde_json::Map::deserialize(deserializer)?;
        let subject = if fields.get("type").is_some_and(|of| of == "kubernetes") {
            fields.swap_remove("type");
            Place::deserialize(Value::from(fields)).map(Self::Kubernetes)
        } else {
            Item::deserialize(Value::from(fields)).map(Self::Platform)
        };
        subject.map_err(Error::custom)
    }
}

impl Place {
    /// The namespace whose labels the decision may need: for a Namespace object, itself.
    pub fn labelled_namespace(&self, class: Class) -> Option<&str> {
        if class == Class::NamespaceChange { self.name.as_deref() } else { self.namespace.as_deref() }
    }
}

impl Question {
    /// The action, once it is known to fit the resource and the target.
    pub fn action(&self, catalogue: &Catalogue) -> Result<ActionId, Invalid> {
        let on = match &self.resource {
            Some(Subject::Platform(item)) => Some(item.of),
            _ => None,
        };
        let id = catalogue.resolve(&self.action, on)?;
        let (name, class) = (&catalogue[id].name, catalogue[id].class);
        let in_kubernetes = matches!(self.resource, Some(Subject::Kubernetes(_)));
        if class.platform_type() != on || class.is_kubernetes() != in_kubernetes {
            return Err(Invalid::new(match class.platform_type() {
                Some(of) => format!("{name} acts on a resource of type {of}"),
                None if class.is_kubernetes() => format!("{name} acts on a resource of type kubernetes"),
                None => format!("{name} takes no resource"),
            }));
        }
        if let Some(Subject::Kubernetes(Place { namespace: Some(namespace), .. })) = &self.resource
            && !namespace.bytes().all(is_namespace_byte)
        {
            // A test that expects a refusal would pass for the wrong reason.
            return Err(Invalid::new(format!("{namespace:?} can be no Kubernetes namespace")));
        }
        match &self.target {
            Some(_) if class != Class::Playbook => Err(Invalid::new(format!("{name} takes no target"))),
            Some(target) if !target.of.is_catalogue_item() => {
                Err(Invalid::new("a target is a config, component or check"))
            }
            _ => Ok(id),
        }
    }

    /// Checks the question, fills in what Kubernetes would, and lends it out as a request.
    pub fn request(&mut self, catalogue: &Catalogue) -> Result<Request<'_>, Invalid> {
        let action = self.action(catalogue)?;
        let resource = match &mut self.resource {
            None => Resource::None,
            Some(Subject::Platform(item)) => Resource::Platform(item),
            Some(Subject::Kubernetes(place)) => {
                for optional in [&mut place.namespace, &mut place.name] {
                    optional.take_if(|text| text.is_empty());
                }
                let own_name = place.labelled_namespace(catalogue[action].class).map(str::to_owned);
                let labels = place.namespace_labels.get_or_insert_default();
                labels.extend(own_name.map(|name| (NAMESPACE_NAME_LABEL.into(), name)));
                Resource::Kubernetes(Kubernetes {
                    cluster: ClusterRef { name: &place.cluster, labels: place.cluster_labels.get_or_insert_default() },
                    namespace: place.namespace.as_deref(),
                    namespace_labels: Some(labels),
                    name: place.name.as_deref(),
                })
            }
        };
        Ok(Request { principal: &self.principal, action, resource, target: self.target.as_ref() })
    }
}
