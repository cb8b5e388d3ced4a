//! Adding Keelward's contexts to the user's own kubeconfig.
//!
//! That file may hold the only copy of a cluster admin's credentials, under the very name that we would use. So an entry
//! is replaced only if Keelward wrote it, and the file is edited as plain data, which keeps fields that we do not know.
use std::{
    env,
    fs::{self, DirBuilder, File},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use itertools::Itertools;
use keelward_fleet::kubeconfig::NamedContext;
use keelward_kubernetes::to_yaml;
use keelward_policy::load::{Source, parse_manifest};
use serde_json::{Value, json};

use crate::input;

const LISTS: [&str; 3] = ["contexts", "clusters", "users"];

/// Merges the contexts into the first file that kubectl reads, and says what was done. A context that is there already
/// keeps its namespace, unless `sets_namespace`.
pub fn merge(contexts: Vec<NamedContext>, sets_namespace: bool) -> Result<String> {
    let (path, other_paths) = kubectls_files()?;
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    let _lock = Lock::take(&path)?;
    // A rename would replace a link, and not the file that it leads to.
    let path = if path.exists() { path.canonicalize()? } else { path };
    let source = read_if_there(&path)?;
    let before = parse(&source)?;
    let others: Vec<Value> = other_paths.iter().map(|other| parse(&read_if_there(other)?)).try_collect()?;

    let mut merged = before.clone();
    let mut names = Vec::new();
    for mut context in contexts {
        context.name = free_name(&context, &before, &others)?;
        if !sets_namespace
            && let Some(chosen) = entry(&before, "contexts", &context.name)["context"]["namespace"].as_str()
        {
            context.namespace = Some(chosen.into());
        }
        context.entries().into_iter().for_each(|(list, entry)| put(&mut merged, list, entry));
        names.push(context.name);
    }
    let has_current = |config: &Value| config["current-context"].as_str().is_some_and(|name| !name.is_empty());
    let first = names.first().context("there is no context to merge")?;
    let mut report = format!("{} has the contexts {}", path.display(), names.join(", "));
    if !has_current(&before) && !others.iter().any(has_current) {
        merged["current-context"] = first.as_str().into();
    } else if !names.iter().any(|name| merged["current-context"] == **name) {
        report += &format!("; to use one: kubectl config use-context {first}");
    }

    if merged != before {
        report += &save(&path, &source, &merged)?;
    }
    Ok(report)
}

/// The file that kubectl writes to, and the others that it reads.
fn kubectls_files() -> Result<(PathBuf, Vec<PathBuf>)> {
    let named = env::var_os("KUBECONFIG").unwrap_or_default();
    let mut paths = env::split_paths(&named).filter(|path| !path.as_os_str().is_empty());
    match paths.next() {
        Some(first) => Ok((std::path::absolute(first)?, paths.collect())),
        None => {
            Ok((dirs::home_dir().context("there is no home folder; set KUBECONFIG")?.join(".kube/config"), Vec::new()))
        }
    }
}

fn read_if_there(path: &Path) -> Result<Source> {
    if path.exists() { input::read(path) } else { Ok(Source::new(path.display().to_string(), "")) }
}

/// A parser's message may quote the file, which holds credentials, so only the line is passed on.
fn parse(source: &Source) -> Result<Value> {
    let mut documents = parse_manifest(source).map_err(|problem| {
        let line = problem.position.map(|position| format!(" at line {}", position.line)).unwrap_or_default();
        anyhow!("{} is not valid YAML{line}, so nothing was merged", source.name)
    })?;
    documents.retain(|document| !document.is_null());
    ensure!(documents.len() <= 1, "{} has several YAML documents, so nothing was merged", source.name);
    let config = documents.pop().unwrap_or_else(|| json!({"apiVersion": "v1", "kind": "Config"}));
    let is_kubeconfig = config.is_object()
        && (config["kind"].is_null() || config["kind"] == "Config")
        && LISTS.iter().all(|list| config[list].is_null() || config[list].is_array());
    ensure!(is_kubeconfig, "{} is not a kubeconfig, so nothing was merged", source.name);
    Ok(config)
}

/// The entry of a list that has this name, or null.
fn entry<'a>(config: &'a Value, list: &str, name: &str) -> &'a Value {
    config[list].as_array().into_iter().flatten().find(|entry| entry["name"] == name).unwrap_or(&Value::Null)
}

fn put(config: &mut Value, list: &str, new: Value) {
    let mut entries = config[list].as_array().cloned().unwrap_or_default();
    match entries.iter_mut().find(|entry| entry["name"] == new["name"]) {
        Some(old) => *old = new,
        None => entries.push(new),
    }
    config[list] = entries.into();
}

/// The context's own name, or else that with a prefix, if no file uses it for anything else.
fn free_name(context: &NamedContext, own_file: &Value, others: &[Value]) -> Result<String> {
    let is_free_in = |config: &Value, name: &str| {
        LISTS.iter().all(|list| entry(config, list, name).is_null()) || is_ours(config, name, context)
    };
    let names = [context.name.clone(), format!("keelward-{}", context.name)];
    let earlier = names.iter().find(|name| is_ours(own_file, name, context));
    match earlier.or_else(|| names.iter().find(|name| others.iter().chain([own_file]).all(|it| is_free_in(it, name)))) {
        Some(name) => Ok(name.clone()),
        None => {
            bail!("your kubeconfig uses both {} and {} for something else, so nothing was merged", names[0], names[1])
        }
    }
}

/// Whether the entries of this name lead to the same cluster by Keelward's own plugin.
fn is_ours(config: &Value, name: &str, new: &NamedContext) -> bool {
    let context = &entry(config, "contexts", name)["context"];
    entry(config, "clusters", name)["cluster"]["server"] == new.cluster["server"]
        && entry(config, "users", name)["user"]["exec"]["args"][0] == "credential"
        && (context.is_null() || (context["cluster"] == name && context["user"] == name))
}

/// Writes the file, and returns what there is to add to the report.
fn save(path: &Path, old: &Source, config: &Value) -> Result<String> {
    let mode = fs::metadata(path).map_or(0o600, |metadata| metadata.permissions().mode() & 0o777);
    let mut note = String::new();
    if old.text.split_whitespace().any(|word| word.starts_with('#')) {
        let mut copy = path.with_added_extension("before-keelward");
        // An earlier copy has comments that this file has lost.
        for number in 2.. {
            if !copy.exists() {
                break;
            }
            copy = path.with_added_extension(format!("before-keelward-{number}"));
        }
        input::write_file(&copy, &old.text, 0o600)?;
        note = format!("\nits comments cannot be kept, so the old file is now {}", copy.display());
    }
    input::write_file(path, &to_yaml(config), mode)?;
    Ok(note)
}

/// The file by which kubectl, too, keeps others from changing a kubeconfig.
struct Lock(PathBuf);

impl Lock {
    fn take(kubeconfig: &Path) -> Result<Self> {
        let path = kubeconfig.with_added_extension("lock");
        File::create_new(&path)
            .with_context(|| format!("cannot lock the kubeconfig by creating {}", path.display()))?;
        Ok(Self(path))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
