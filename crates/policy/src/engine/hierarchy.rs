//! Boundaries and resource groups, indexed by the namespaces that they hold.

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::site::{Cover, Extent, Site};
use crate::{
    ClusterRef,
    object::{Objects, ResourceGroupSpec, Spec},
    syntax::{Labels, Pattern, ScopePath},
};

/// Namespaces that a wildcard or a selector never takes in.
pub(crate) fn is_protected(namespace: &str) -> bool {
    matches!(namespace, "kube-system" | "keelward-system")
}

pub(crate) type PlaceId = u32;
pub(crate) type Places = SmallVec<[PlaceId; 8]>;
pub(crate) const ROOT: PlaceId = 0;

#[derive(Debug)]
pub(crate) struct Group {
    pub place: PlaceId,
    boundary: PlaceId,
    pub spec: ResourceGroupSpec,
}

/// Indexes into `Hierarchy::groups`.
type Filed = HashMap<Box<str>, SmallVec<[u32; 2]>>;

#[derive(Debug, Default)]
pub(crate) struct Hierarchy {
    paths: HashMap<ScopePath, PlaceId>,
    groups: Vec<Group>,
    by_name: Filed,
    by_prefix: Filed,
    prefix_lengths: Vec<usize>,
    /// By label key, then value.
    by_label: HashMap<String, Filed>,
    unfiled: Vec<u32>,
    pub reads_labels: bool,
}

impl Hierarchy {
    pub fn new(objects: &Objects) -> Self {
        let mut hierarchy = Self::default();
        hierarchy.add_path(ScopePath::Root);
        // Boundaries sort before resource groups.
        for (key, object) in objects {
            match &object.spec {
                Spec::Boundary(_) => drop(hierarchy.add_path(ScopePath::Boundary(key.name.clone()))),
                Spec::ResourceGroup(spec) => {
                    if let Some(boundary) = hierarchy.find(&ScopePath::Boundary(spec.boundary.clone())) {
                        let place = hierarchy.add_path(ScopePath::Group(spec.boundary.clone(), key.name.clone()));
                        hierarchy.add_group(Group { place, boundary, spec: (**spec).clone() });
                    }
                }
                _ => {}
            }
        }
        hierarchy
    }

    fn add_path(&mut self, path: ScopePath) -> PlaceId {
        let place = self.paths.len() as PlaceId;
        self.paths.insert(path, place);
        place
    }

    fn add_group(&mut self, group: Group) {
        let index = self.groups.len() as u32;
        let file = |filed: &mut Filed, under: &str| filed.entry(under.into()).or_default().push(index);
        let ResourceGroupSpec { namespaces, namespace_selector, .. } = &group.spec;
        self.reads_labels |= namespace_selector.is_some();
        if !namespaces.is_empty() && !namespaces.contains(&Pattern::Any) {
            for pattern in namespaces {
                match pattern {
                    Pattern::Exact(name) => file(&mut self.by_name, name),
                    Pattern::Prefix(prefix) => {
                        file(&mut self.by_prefix, prefix);
                        if !self.prefix_lengths.contains(&prefix.len()) {
                            self.prefix_lengths.push(prefix.len());
                        }
                    }
                    Pattern::Any => {}
                }
            }
        } else if let Some((key, values)) = namespace_selector.as_ref().and_then(|selector| selector.required_label()) {
            values.iter().for_each(|value| file(self.by_label.entry(key.into()).or_default(), value));
        } else {
            self.unfiled.push(index);
        }
        self.groups.push(group);
    }

    pub fn len(&self) -> usize {
        self.paths.len()
    }

    pub fn find(&self, path: &ScopePath) -> Option<PlaceId> {
        self.paths.get(path).copied()
    }

    pub fn paths(&self) -> impl Iterator<Item = &ScopePath> {
        self.paths.keys()
    }

    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    /// The groups that list this namespace, or a prefix of it.
    pub fn groups_filed_under<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Group> {
        let prefixes = self.prefix_lengths.iter().filter_map(|length| name.get(..*length));
        let filed = self.by_name.get(name).into_iter().chain(prefixes.filter_map(|prefix| self.by_prefix.get(prefix)));
        filed.flatten().map(|index| &self.groups[*index as usize])
    }

    /// The groups at or below a place other than the root.
    pub fn groups_in(&self, place: PlaceId) -> impl Iterator<Item = &Group> {
        let found = self.groups.binary_search_by_key(&place, |group| group.place);
        let candidates = found.map_or(&self.groups[..], |index| &self.groups[index..=index]);
        candidates.iter().filter(move |group| group.place == place || group.boundary == place)
    }

    /// Whether a place can hold anything in a cluster.
    pub fn reaches(&self, place: PlaceId, cluster: ClusterRef) -> bool {
        place == ROOT || self.groups_in(place).any(|group| group.is_in(cluster))
    }

    /// Whether two places can share a resource.
    pub fn may_overlap(&self, a: PlaceId, b: PlaceId) -> bool {
        a == ROOT || b == ROOT || a == b || self.groups_in(a).any(|a| self.groups_in(b).any(|b| a.may_overlap(b)))
    }

    /// The places that hold something with a `scope` of its own.
    pub fn above(&self, path: &ScopePath) -> Places {
        std::iter::successors(Some(path.clone()), ScopePath::parent).filter_map(|path| self.find(&path)).collect()
    }

    /// The places that cover a site.
    pub fn covering(&self, site: &Site, cover: Cover) -> Places {
        let mut places: Places = smallvec![ROOT];
        let mut add = |group: &Group| places.extend([group.place, group.boundary]);
        let holds = |group: &&Group, name, labels| group.holds(name, labels, cover) && group.is_in(site.cluster);
        match (site.extent, cover) {
            (Extent::ClusterScoped, _) | (Extent::AllNamespaces, Cover::All) => {}
            (Extent::AllNamespaces, Cover::Any) => {
                self.groups.iter().filter(|group| group.is_in(site.cluster)).for_each(add)
            }
            (Extent::Namespace(name, None), _) if !self.by_label.is_empty() => {
                self.groups.iter().filter(|group| holds(group, name, None)).for_each(add);
            }
            (Extent::Namespace(name, labels), _) => self.candidates(name, labels, |group| {
                if holds(&group, name, labels) {
                    add(group);
                }
            }),
        }
        places.sort_unstable();
        places.dedup();
        places
    }

    fn candidates(&self, name: &str, labels: Option<&Labels>, mut visit: impl FnMut(&Group)) {
        let mut visit_all = |filed: &[u32]| filed.iter().for_each(|index| visit(&self.groups[*index as usize]));
        visit_all(&self.unfiled);
        self.by_name.get(name).into_iter().for_each(|filed| visit_all(filed));
        let prefixes = self.prefix_lengths.iter().filter_map(|length| name.get(..*length));
        prefixes.filter_map(|prefix| self.by_prefix.get(prefix)).for_each(|filed| visit_all(filed));
        for (key, by_value) in &self.by_label {
            labels.and_then(|labels| by_value.get(&**labels.get(key)?)).into_iter().for_each(|filed| visit_all(filed));
        }
    }
}

impl Group {
    pub fn is_in(&self, cluster: ClusterRef) -> bool {
        (self.spec.clusters.is_empty() || self.spec.clusters.iter().any(|pattern| pattern.matches(cluster.name)))
            && self.spec.cluster_selector.as_ref().is_none_or(|selector| selector.matches(cluster.labels))
    }

    fn holds(&self, name: &str, labels: Option<&Labels>, cover: Cover) -> bool {
        self.holds_name(name) && cover.selector(self.spec.namespace_selector.as_ref(), labels)
    }

    /// Whether its patterns take a namespace in, whatever that one's labels are.
    pub fn holds_name(&self, name: &str) -> bool {
        let patterns = &self.spec.namespaces;
        if is_protected(name) {
            patterns.iter().any(|pattern| pattern.exact() == Some(name))
        } else {
            patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(name))
        }
    }

    /// False only when their names alone keep two groups apart; labels can always change.
    fn may_overlap(&self, other: &Self) -> bool {
        Pattern::lists_overlap(&self.spec.clusters, &other.spec.clusters)
            && Pattern::lists_overlap(&self.spec.namespaces, &other.spec.namespaces)
    }
}
