//! Making a Template's objects. Each then goes through [`decode`], just as one that was written by hand does.
use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::{
    MAX_BYTES, MAX_OBJECTS,
    decode::decode,
    limits::{MAX_PROBLEMS_IN_OBJECT, too_large, too_many},
    placeholders::{Form, Lookup},
};
use crate::{
    Invalid, Problem,
    object::{API_VERSION, EntryValues, Key, Kind, Object, Stamp, TemplateSpec},
};

/// One object that a Template has made.
#[derive(Debug)]
pub struct Made {
    /// The object, with its [`Stamp`].
    pub object: Object,
    /// Which of the Template's `objects` it is made from.
    pub index: usize,
}

/// How much more one load may hold. A short Template can stand for a great deal.
#[derive(Debug)]
pub struct Budget {
    objects: usize,
    bytes: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { objects: MAX_OBJECTS, bytes: MAX_BYTES }
    }
}

impl Budget {
    /// Counts one object of this size, or fails if there is no room for it.
    pub(super) fn spend(&mut self, bytes: usize) -> Result<(), Invalid> {
        self.objects = self.objects.checked_sub(1).ok_or_else(too_many)?;
        self.bytes = self.bytes.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }
}

/// Makes all of a Template's objects, or none. Each problem is with a field of the Template, and names its entry.
pub fn expand(key: &Key, spec: &TemplateSpec, budget: &mut Budget) -> Result<Vec<Made>, Vec<Problem>> {
    let made = Expansion::new(key, spec).and_then(|expansion| expansion.make_all(budget));
    made.map_err(|problems| problems.into_iter().map(|problem| problem.of(key)).collect())
}

struct Expansion<'a> {
    key: &'a Key,
    spec: &'a TemplateSpec,
    /// One for each of the Template's `objects`.
    forms: Vec<Form<'a>>,
}

impl<'a> Expansion<'a> {
    fn new(key: &'a Key, spec: &'a TemplateSpec) -> Result<Self, Vec<Problem>> {
        let mut problems = Vec::new();
        let mut used = BTreeSet::from(["name"]);
        let mut forms = Vec::new();
        for (index, object) in spec.objects.iter().enumerate() {
            let field = format!("spec.objects[{index}]");
            match check_kind(object, &field).and_then(|()| Form::read(object, &field, &mut used)) {
                Ok(form) => forms.push(form),
                Err(problem) => problems.push(*problem),
            }
        }
        // A placeholder that no entry fills is the misspelt one, and is reported where it stands.
        let is_given = |name: &&str| spec.defaults.iter().chain(&spec.entries).any(|values| values.contains_key(*name));
        if problems.is_empty() && used.iter().all(is_given) {
            problems = unused_values(spec, &used);
        }
        problems.truncate(MAX_PROBLEMS_IN_OBJECT);
        if problems.is_empty() { Ok(Self { key, spec, forms }) } else { Err(problems) }
    }

    fn make_all(&self, budget: &mut Budget) -> Result<Vec<Made>, Vec<Problem>> {
        self.spend(budget).map_err(|over_limit| vec![over_limit.at("spec.entries")])?;
        let mut made = Vec::new();
        let mut makers: HashMap<Key, Stamp> = HashMap::new();
        let mut problems = Vec::new();
        // A mistake in one of `objects` is the same mistake for every entry, and is reported for the first.
        let mut reported = BTreeSet::new();
        for entry in &self.spec.entries {
            let name = TemplateSpec::name_of(entry).map_err(|invalid| vec![invalid.at("spec.entries")])?;
            let stamp = Stamp { template: self.key.clone(), entry: name };
            for index in 0..self.forms.len() {
                let outcome = self.make(entry, &stamp, index);
                match outcome.and_then(|object| claim_key(object, index, &stamp, &mut makers)) {
                    Ok(object) => made.push(Made { object, index }),
                    Err(found) => {
                        let new = found.into_iter().filter(|it| reported.insert((it.field.clone(), it.hint.clone())));
                        problems.extend(new.map(|problem| for_entry(problem, &stamp)));
                    }
                }
            }
            if problems.len() >= MAX_PROBLEMS_IN_OBJECT {
                break;
            }
        }
        if problems.is_empty() { Ok(made) } else { Err(problems) }
    }

    fn spend(&self, budget: &mut Budget) -> Result<(), Invalid> {
        for entry in &self.spec.entries {
            let lookup: Lookup = &|name| self.value_of(entry, name);
            for form in &self.forms {
                budget.spend(form.filled_size(lookup))?;
            }
        }
        Ok(())
    }

    fn value_of(&self, entry: &'a EntryValues, name: &str) -> Result<&'a Value, Invalid> {
        let value = entry.get(name).or_else(|| self.spec.defaults.as_ref()?.get(name));
        value.ok_or_else(|| {
            Invalid::new(format!("there is no value `{name}`")).hint("give it in the entry, or under `defaults`")
        })
    }

    fn make(&self, entry: &'a EntryValues, stamp: &Stamp, index: usize) -> Result<Object, Vec<Problem>> {
        let mut written =
            self.forms[index].fill(&|name| self.value_of(entry, name)).map_err(|problem| vec![*problem])?;
        if let Some(fields) = written.as_object_mut() {
            fields.entry("apiVersion").or_insert(API_VERSION.into());
            if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
                metadata.entry("namespace").or_insert(self.key.namespace.as_deref().into());
            }
        }
        let inside = |problem: Problem| Problem { field: field_in_template(index, &problem.field), ..problem };
        let mut object = decode(written).map_err(|problems| problems.into_iter().map(inside).collect::<Vec<_>>())?;
        check_can_be_made(&object).map_err(|problem| vec![inside(*problem)])?;
        object.set_stamp(stamp);
        Ok(object)
    }
}

/// Where a field of a made object is written in its Template. An empty `field` is the object as a whole.
pub(super) fn field_in_template(index: usize, field: &str) -> String {
    format!("spec.objects[{index}].{}", if field.is_empty() { "metadata.name" } else { field })
}

fn for_entry(problem: Problem, stamp: &Stamp) -> Problem {
    Problem { message: format!("entry {}: {}", stamp.entry, problem.message), ..problem }
}

fn check_kind(object: &Value, field: &str) -> Result<(), Box<Problem>> {
    let Some(kind) = object.get("kind").and_then(Value::as_str) else {
        return Err(Invalid::new("each of `objects` is an object with a kind and metadata").at(field).into());
    };
    let invalid = match kind.parse() {
        Ok(Kind::Template) => Invalid::new("a Template cannot make Templates"),
        Ok(_) => return Ok(()),
        Err(_) if kind.contains("$(") => Invalid::new("a placeholder cannot choose the kind"),
        Err(invalid) => invalid,
    };
    Err(invalid.at(format!("{field}.kind")).into())
}

/// A value that nothing uses is most often a misspelt one, whose default would then be taken in silence.
fn unused_values(spec: &TemplateSpec, used: &BTreeSet<&str>) -> Vec<Problem> {
    let entries = spec.entries.iter().enumerate().map(|(index, entry)| (format!("spec.entries[{index}]"), entry));
    let defaults = spec.defaults.iter().map(|defaults| ("spec.defaults".to_owned(), defaults));
    let mut problems = Vec::new();
    for (field, values) in defaults.chain(entries) {
        for name in values.keys().filter(|name| !used.contains(name.as_str())) {
            let whose = TemplateSpec::name_of(values).map(|entry| format!("entry {entry}: ")).unwrap_or_default();
            let invalid = Invalid::new(format!("{whose}no object uses `{name}`"))
                .hint(format!("write $({name}) where it belongs, or remove it"))
                .suggesting(name, used.iter().copied());
            problems.push(invalid.at(format!("{field}.{name}")));
            if problems.len() == MAX_PROBLEMS_IN_OBJECT {
                return problems;
            }
        }
    }
    problems
}

fn check_can_be_made(object: &Object) -> Result<(), Box<Problem>> {
    if object.key.is_builtin() {
        return Err(Invalid::new("built-in objects are read-only").at("metadata.namespace").into());
    }
    if object.key.kind.holds_credentials()
        && let Some(field) = object.spec.credentials_by_field().into_keys().next()
    {
        let invalid = Invalid::new("a Template is stored as it is written, so it cannot hold a credential")
            .hint(format!("write the {} apart, and refer to it by name", object.key.kind));
        return Err(invalid.at(field).into());
    }
    Ok(())
}

/// Passes an object on, unless the Template has made another with its key.
fn claim_key(
    object: Object,
    index: usize,
    stamp: &Stamp,
    makers: &mut HashMap<Key, Stamp>,
) -> Result<Object, Vec<Problem>> {
    match makers.insert(object.key.clone(), stamp.clone()) {
        None => Ok(object),
        Some(first) => {
            let invalid = Invalid::new(format!("{} is made for the entry {} too", object.key, first.entry));
            Err(vec![invalid.hint("put $(name) in its name").at(field_in_template(index, ""))])
        }
    }
}
