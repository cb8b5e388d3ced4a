//! Comparing two policies on Kubernetes objects, in real clusters or in made-up ones.

use itertools::iproduct;

use super::{
    cohort::Cohort,
    comparison::{Comparison, Flips},
    reach::Reach,
    samples::{self, SampleNamespace},
};
use crate::{
    ClusterRef, Kubernetes, Resource,
    catalogue::Class,
    engine::{hierarchy::ROOT, site::Scope},
    object::{KubernetesTarget, ResourceGroupSpec},
    syntax::{Labels, Pattern},
};

/// A namespace to try, real or made up.
struct Namespace<'a> {
    name: &'a str,
    labels: &'a Labels,
    /// What a report calls it.
    shown: String,
}

/// Records what the cohort gains and loses in each of the clusters or, if there are none, in made-up ones.
pub(super) fn compare(comparison: &mut Comparison, clusters: &[Reach]) {
    let cohort = comparison.cohort;
    let targets: Vec<&KubernetesTarget> = cohort.scopes().into_iter().flat_map(Scope::kubernetes).collect();
    let object_names = samples::mentioned_names(targets.iter().filter_map(|target| target.name.as_ref()));

    if clusters.is_empty() {
        compare_in_made_up_clusters(comparison, &targets, &object_names);
        return;
    }

    for reach in clusters {
        let cluster = reach.cluster;
        let namespaces: Vec<Namespace> = reach
            .altered_for(cohort)
            .into_iter()
            .map(|(name, labels)| Namespace { name: name.as_str(), labels, shown: name.clone() })
            .collect();
        compare_in_cluster(comparison, cluster.id, cluster.id.name, &namespaces, &object_names);
    }
}

/// Tries each sort of cluster that the cohort's Scopes and resource groups tell apart, with each sort of namespace.
fn compare_in_made_up_clusters(comparison: &mut Comparison, targets: &[&KubernetesTarget], object_names: &[String]) {
    let groups = resource_groups(comparison.cohort);

    let sample_namespaces = make_up_namespaces(targets, &groups);
    let mut namespaces = Vec::new();
    for SampleNamespace { name, labels } in &sample_namespaces {
        namespaces.push(Namespace { name: name.as_str(), labels, shown: samples::with_labels(name, labels) });
    }

    let target_patterns = targets.iter().filter_map(|target| target.cluster.as_ref());
    let group_patterns = groups.iter().flat_map(|group| &group.clusters);
    let cluster_names = samples::names(target_patterns.chain(group_patterns));

    let target_selectors = targets.iter().filter_map(|target| target.cluster_selector.as_ref());
    let group_selectors = groups.iter().filter_map(|group| group.cluster_selector.as_ref());
    let cluster_labels = samples::label_sets(target_selectors.chain(group_selectors));

    for (name, labels) in iproduct!(&cluster_names, &cluster_labels) {
        let shown_name = if cluster_names.len() == 1 { "(any cluster)" } else { name.as_str() };
        let shown = samples::with_labels(shown_name, labels);
        compare_in_cluster(comparison, ClusterRef { name, labels }, &shown, &namespaces, object_names);
    }
}

/// The resource groups at or below the path of each of the cohort's bindings that is not at `/`.
fn resource_groups<'a>(cohort: &Cohort<'a>) -> Vec<&'a ResourceGroupSpec> {
    let mut groups = Vec::new();
    for side in [&cohort.before, &cohort.after] {
        let policy = side.policy;
        for binding in &side.bindings {
            if binding.place != ROOT {
                groups.extend(policy.hierarchy.groups_in(binding.place).map(|group| &group.spec));
            }
        }
    }
    groups
}

fn make_up_namespaces(targets: &[&KubernetesTarget], groups: &[&ResourceGroupSpec]) -> Vec<SampleNamespace> {
    // A wildcard and a built-in Role at `/` differ on the protected namespaces alone.
    let protected = Pattern::Exact("kube-system".into());
    let mut patterns = vec![&protected];
    patterns.extend(targets.iter().filter_map(|target| target.namespace.as_ref()));
    patterns.extend(groups.iter().flat_map(|group| &group.namespaces));
    let names = samples::names(patterns.into_iter());

    let target_selectors = targets.iter().filter_map(|target| target.namespace_selector.as_ref());
    let group_selectors = groups.iter().filter_map(|group| group.namespace_selector.as_ref());
    let label_sets = samples::label_sets(target_selectors.chain(group_selectors));

    samples::namespaces(&names, &label_sets)
}

/// Tries what is cluster-scoped, then all namespaces at once, and then each namespace. `shown` names the cluster.
fn compare_in_cluster(
    comparison: &mut Comparison,
    cluster: ClusterRef,
    shown: &str,
    namespaces: &[Namespace],
    object_names: &[String],
) {
    let no_labels = Labels::new();
    let whole_cluster = Kubernetes { cluster, namespace: None, namespace_labels: Some(&no_labels), name: None };
    let cluster_scoped = compare_objects(comparison, Class::is_cluster_scoped, whole_cluster, object_names, shown);
    // Only an allow at `/` reaches all namespaces at once, and asking about them goes through every resource group.
    if comparison.cohort.bindings().any(|binding| binding.is_allow() && binding.place == ROOT) {
        compare_objects(comparison, Class::is_namespaced, whole_cluster, object_names, &format!("{shown}/*"));
    }

    for namespace in namespaces {
        let namespace_labels = Some(namespace.labels);

        let inside = Kubernetes { cluster, namespace: Some(namespace.name), namespace_labels, name: None };
        let place = format!("{shown}/{}", namespace.shown);
        compare_objects(comparison, Class::is_namespaced, inside, object_names, &place);

        // A deny in a namespace also refuses changes to the Namespace object, which is cluster-scoped.
        let itself = Kubernetes { cluster, namespace: None, namespace_labels, name: Some(namespace.name) };
        let flips = comparison.flips(|class| class == Class::NamespaceChange, Resource::Kubernetes(itself), None);
        comparison.record(&(&flips - &cluster_scoped), || format!("{shown} named {}", namespace.shown));
    }
}

/// Records what flips for the objects of one place in general, and returns that.
///
/// It also records what flips only for one of `object_names`, or only for a request without a name, such as a list.
fn compare_objects(
    comparison: &mut Comparison,
    fits: fn(Class) -> bool,
    place: Kubernetes,
    object_names: &[String],
    shown: &str,
) -> Flips {
    let any_object = Kubernetes { name: Some(samples::UNMENTIONED_NAME), ..place };
    let general = comparison.flips(fits, Resource::Kubernetes(any_object), None);
    comparison.record(&general, || shown.to_owned());

    // If no Scope mentions a name, then a request's name makes no difference.
    if object_names.is_empty() {
        return general;
    }

    for name in object_names {
        let named = Kubernetes { name: Some(name.as_str()), ..place };
        let flips = comparison.flips(fits, Resource::Kubernetes(named), None);
        comparison.record(&(&flips - &general), || format!("{shown} named {name}"));
    }

    let unnamed = Kubernetes { name: None, ..place };
    let flips = comparison.flips(fits, Resource::Kubernetes(unnamed), None);
    comparison.record(&(&flips - &general), || format!("{shown} without a name"));

    general
}
