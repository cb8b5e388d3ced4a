//! A request as people and scripts write it, and how it becomes a [`Request`].

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;

use crate::{
    ClusterRef, Invalid, Item, Kubernetes, Request, Resource,
    catalogue::{Action, ActionId, Catalogue, Class, ResourceType},
    syntax::{Labels, NAMESPACE_NAME_LABEL, Principal, is_namespace_byte},
};

/// A request in its written form, which owns its data and has not been checked against a catalogue.
///
/// ```text
/// {"as": "ana@acme.example", "action": "k8s/pods/read",
///  "resource": {"type": "kubernetes", "cluster": "prod", "namespace": "billing"}}
/// ```
///
/// Other keys are ignored, so that a line of a file can carry its own notes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    /// Who wants to act. It is written `as`.
    #[serde(rename = "as")]
    pub principal: Principal,
    /// The name of the action, in full or in a short form such as `read`.
    pub action: String,
    /// What the action is taken on. It is left out for an action that takes no resource.
    pub resource: Option<Subject>,
    /// For a playbook action, the catalogue item that the playbook is run against.
    pub target: Option<Item>,
}

/// The resource that a question is about. Its `type` key decides the variant.
#[derive(Debug, Clone, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Subject {
    /// Objects in a cluster, written with `type: kubernetes`.
    Kubernetes(Place),
    /// Something that Keelward itself keeps, written with its own type, such as `type: playbook`.
    #[serde(untagged)]
    Platform(Item),
}

/// Where in Kubernetes a question is asked: the written form of [`Kubernetes`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Place {
    /// The name of the cluster.
    pub cluster: String,
    /// The cluster's labels. If they are left out, a server supplies the real ones, and offline there are none.
    pub cluster_labels: Option<Labels>,
    /// The namespace. Under a namespaced action, leaving it out asks about all namespaces at once.
    pub namespace: Option<String>,
    /// The labels of the namespace. The one that holds the namespace's name is added by [`Question::request`].
    pub namespace_labels: Option<Labels>,
    /// The name of the object. It is left out for a request that names none, such as a list.
    pub name: Option<String>,
}

impl<'de> Deserialize<'de> for Subject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut fields = serde_json::Map::deserialize(deserializer)?;
        let is_kubernetes = fields.get("type").is_some_and(|of| of == "kubernetes");

        let subject = if is_kubernetes {
            fields.swap_remove("type");
            Place::deserialize(Value::from(fields)).map(Self::Kubernetes)
        } else {
            Item::deserialize(Value::from(fields)).map(Self::Platform)
        };
        subject.map_err(Error::custom)
    }
}

impl Place {
    /// The namespace whose labels the decision may need. For a change to a Namespace object, that is the object itself.
    pub fn labelled_namespace(&self, class: Class) -> Option<&str> {
        if class == Class::NamespaceChange { self.name.as_deref() } else { self.namespace.as_deref() }
    }

    /// Fills in what a cluster would, and borrows the result in the engine's form.
    fn complete(&mut self, class: Class) -> Kubernetes<'_> {
        // As in Kubernetes, an empty name is no name.
        self.namespace.take_if(|namespace| namespace.is_empty());
        self.name.take_if(|name| name.is_empty());

        let labelled_namespace = self.labelled_namespace(class).map(str::to_owned);
        let namespace_labels = self.namespace_labels.get_or_insert_default();
        if let Some(name) = labelled_namespace {
            namespace_labels.insert(NAMESPACE_NAME_LABEL.into(), name);
        }

        Kubernetes {
            cluster: ClusterRef { name: &self.cluster, labels: self.cluster_labels.get_or_insert_default() },
            namespace: self.namespace.as_deref(),
            namespace_labels: Some(namespace_labels),
            name: self.name.as_deref(),
        }
    }
}

impl Question {
    /// Looks up the action, and checks that the resource and the target are of the sort that it takes.
    pub fn action(&self, catalogue: &Catalogue) -> Result<ActionId, Invalid> {
        let id = catalogue.resolve(&self.action, self.platform_type())?;
        self.check_resource_type(&catalogue[id])?;
        self.check_namespace()?;
        self.check_target(&catalogue[id])?;
        Ok(id)
    }

    /// Checks the question, fills in what a cluster would, and returns a request that borrows from it.
    pub fn request(&mut self, catalogue: &Catalogue) -> Result<Request<'_>, Invalid> {
        let action = self.action(catalogue)?;
        let resource = match &mut self.resource {
            None => Resource::None,
            Some(Subject::Platform(item)) => Resource::Platform(item),
            Some(Subject::Kubernetes(place)) => Resource::Kubernetes(place.complete(catalogue[action].class)),
        };
        Ok(Request { principal: &self.principal, action, resource, target: self.target.as_ref() })
    }

    /// The type of the resource, if it is on the platform.
    fn platform_type(&self) -> Option<ResourceType> {
        match &self.resource {
            Some(Subject::Platform(item)) => Some(item.of),
            _ => None,
        }
    }

    fn check_resource_type(&self, action: &Action) -> Result<(), Invalid> {
        let Action { name, class, .. } = action;
        let in_kubernetes = matches!(self.resource, Some(Subject::Kubernetes(_)));
        if class.platform_type() == self.platform_type() && class.is_kubernetes() == in_kubernetes {
            return Ok(());
        }

        let message = match class.platform_type() {
            Some(of) => format!("{name} acts on a resource of type {of}"),
            None if class.is_kubernetes() => format!("{name} acts on a resource of type kubernetes"),
            None => format!("{name} takes no resource"),
        };
        Err(Invalid::new(message))
    }

    /// Refuses a namespace that cannot exist. Otherwise a test that expects a refusal would pass for the wrong reason.
    fn check_namespace(&self) -> Result<(), Invalid> {
        if let Some(Subject::Kubernetes(Place { namespace: Some(namespace), .. })) = &self.resource
            && !namespace.bytes().all(is_namespace_byte)
        {
            return Err(Invalid::new(format!("{namespace:?} can be no Kubernetes namespace")));
        }
        Ok(())
    }

    fn check_target(&self, action: &Action) -> Result<(), Invalid> {
        let Some(target) = &self.target else {
            return Ok(());
        };
        if action.class != Class::Playbook {
            return Err(Invalid::new(format!("{} takes no target", action.name)));
        }
        if !target.of.is_catalogue_item() {
            return Err(Invalid::new("a target is a config, component or check"));
        }
        Ok(())
    }
}
