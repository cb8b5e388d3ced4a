//! The variables of the admission policy, in which its reasoning is.
//!
//! Each is worked out only when it is read. One that objects to something gives the reason in words, or the empty
//! string. Start reading at `add_objection`.

use itertools::Itertools;
use k8s_openapi::api::admissionregistration::v1::Variable;
use keelward_policy::{
    routes::{NamespaceTest, Need, READ_SECRETS, Seal, WRITE_CONFIG_MAPS, steps},
    syntax::Pattern,
};

use super::{
    cel::{GROUPS, all, any, first_text, first_text_at, in_parts, list, quote},
    exposure::Exposure,
    fields::{Danger, NODE_FIELDS, SECRET_FIELDS, WORKLOAD_KINDS},
    names::INSPECTED_GROUP,
    sighting::ROOT_CA_CONFIG_MAP,
};

/// `kubectl rollout restart` sets this annotation of a pod template, and nothing else.
const RESTART_ANNOTATION: &str = "kubectl.kubernetes.io/restartedAt";

/// The variables, each after those that it reads.
pub(super) fn variables(seal: &Seal, exposure: &Exposure) -> Vec<Variable> {
    let mut variables = Variables::default();
    variables.add("home", "request.?namespace.orValue('')");
    variables.add("resource", "request.resource.resource");
    variables.add("subresource", "request.?subResource.orValue('')");
    variables.add("labels", "namespaceObject.metadata.?labels.orValue({})");
    variables.add_sealed(seal);
    variables.add_list("accounts", &exposure.accounts);
    variables.add_list("roles", &exposure.roles);
    variables.add_inputs(exposure);
    variables.add_workload();
    variables.add_account();
    variables.add_rbac();
    variables.add_objection();
    variables.0
}

/// The part of [`variables`] that says which Secrets are sealed.
pub(super) fn sealed_variables(seal: &Seal) -> Vec<Variable> {
    let mut variables = Variables::default();
    variables.add_sealed(seal);
    variables.0
}

#[derive(Default)]
struct Variables(Vec<Variable>);

impl Variables {
    fn add(&mut self, name: &str, expression: impl Into<String>) {
        self.0.push(Variable { name: name.into(), expression: expression.into() });
    }

    fn add_list(&mut self, name: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) {
        let parts = in_parts(texts);
        for (index, part) in parts.iter().enumerate() {
            self.add(&format!("{name}{index}"), format!("dyn({})", list(part)));
        }
        self.add(name, (0..parts.len()).map(|index| format!("variables.{name}{index}")).join(" + "));
    }

    /// `reader` is a workload with a route that reads the request's ConfigMap or Secret.
    fn add_inputs(&mut self, exposure: &Exposure) {
        self.add_list("inputs", exposure.inputs.iter().map(|(input, reader)| format!("{input} {reader}")));
        self.add("input", "variables.home + '/' + variables.resource + '/' + object.metadata.name + ' '");
        let readers =
            "variables.inputs.filter(it, it.startsWith(variables.input)).map(it, it.substring(size(variables.input)))";
        self.add(
            "reader",
            format!("object.metadata.name == '{ROOT_CA_CONFIG_MAP}' ? 'every pod' : {}", first_text(readers)),
        );
    }

    /// `sealed` has how the names of the sealed Secrets of this namespace begin, once a `$` is put at their end. For an
    /// object in no namespace, it has those of all.
    fn add_sealed(&mut self, seal: &Seal) {
        self.add("isInPlace", any(seal.places.iter().map(namespace_test)));
        let beginnings = seal.secrets.iter().map(|secrets| {
            let beginning = match &secrets.name {
                Pattern::Any => String::new(),
                Pattern::Exact(name) => format!("{name}$"),
                Pattern::Prefix(prefix) => prefix.to_string(),
            };
            let is_here = all(secrets.namespaces.iter().map(namespace_test));
            format!("variables.home == '' || (variables.isInPlace && {is_here}) ? {} : '?'", quote(&beginning))
        });
        self.add("sealed", format!("['?', {}].filter(text, text != '?')", beginnings.collect_vec().join(", ")));
    }

    /// `podRoute` is about the pod that a workload would have. `isSamePod` is true of a scaling or a restart.
    fn add_workload(&mut self) {
        let by_kind = |of: &dyn Fn(&str) -> String| {
            let cases = WORKLOAD_KINDS
                .iter()
                .map(|kind| format!("variables.resource == '{}' ? {} : ", kind.resource, of(kind.template)));
            cases.collect::<String>() + &of("")
        };
        let template_in = |object: &str, path: &str| format!("{object}.{path}").trim_end_matches('.').to_owned();
        let resources = list(WORKLOAD_KINDS.iter().map(|kind| kind.resource));
        self.add("isWorkload", format!("variables.resource in {resources} && request.operation != 'CONNECT'"));
        self.add("pod", by_kind(&|path| template_in("object", path)));
        self.add("oldPod", by_kind(&|path| template_in("oldObject", path)));
        self.add("specPath", by_kind(&|path| quote(&format!("{path}spec."))));

        for (name, pod) in [("notes", "pod"), ("oldNotes", "oldPod")] {
            self.add(name, format!("variables.{pod}.?metadata.?annotations.orValue({{}})"));
        }
        let is_kept = |from: &str, to: &str| {
            let same = format!("key in variables.{to} && variables.{to}[key] == variables.{from}[key]");
            format!("variables.{from}.all(key, key == '{RESTART_ANNOTATION}' || ({same}))")
        };
        let is_same = [
            "request.operation == 'UPDATE' && variables.subresource != 'ephemeralcontainers'".into(),
            "variables.pod.spec == variables.oldPod.spec".into(),
            "variables.pod.?metadata.?labels.orValue({}) == variables.oldPod.?metadata.?labels.orValue({})".into(),
            is_kept("notes", "oldNotes"),
            is_kept("oldNotes", "notes"),
        ];
        self.add("isSamePod", all(is_same));

        let secrets = SECRET_FIELDS.iter().map(|path| {
            let is_sealed = is_sealed("value");
            first_text_at(
                "variables.pod.spec",
                path,
                &format!("{is_sealed} ? '{path} names the Secret \"' + value + '\"' : ''"),
            )
        });
        let node = NODE_FIELDS.iter().map(|(path, danger)| {
            let reaches = "reaches the node, which holds the Secrets of all its pods";
            let words = match danger {
                Danger::AnyValue => format!("'{path} {reaches}'"),
                Danger::True => format!("value == true ? '{path} {reaches}' : ''"),
                Danger::AllBut(harmless) => {
                    format!("value in {} ? '' : '{path} has ' + value + ', which {reaches}'", list(*harmless))
                }
            };
            first_text_at("variables.pod.spec", path, &words)
        });
        self.add("podRoute", first_text(&format!("[{}]", secrets.chain(node).join(",\n"))));
        self.add(
            "consequence",
            "variables.isWorkload && variables.podRoute.startsWith('ephemeral') ? '. Try kubectl debug --profile baseline' \
             : variables.subresource == 'ephemeralcontainers' ? ', so no shell or debug container may be opened in this pod' \
             : variables.isWorkload && request.operation == 'UPDATE' \
             ? '. Leave that out. A workload that needs it can be scaled, restarted or deleted, and not changed' : ''",
        );
    }

    /// `account` is the ServiceAccount that the request would act as, or get a token of.
    fn add_account(&mut self) {
        self.add(
            "account",
            "variables.isWorkload ? (variables.isSamePod ? '' : string(variables.pod.spec.?serviceAccountName.orValue('default'))) \
             : variables.resource == 'serviceaccounts' ? request.name \
             : variables.resource == 'secrets' && object.?type.orValue('') == 'kubernetes.io/service-account-token' \
             ? string(object.metadata.annotations['kubernetes.io/service-account.name']) : ''",
        );
        self.add(
            "accountReaches",
            "(variables.isWorkload ? variables.specPath + 'serviceAccountName is' : 'the token would be that of') \
             + ' the ServiceAccount \"' + variables.account + '\", whose rights lead to those Secrets' + variables.consequence",
        );
    }

    /// `roleStep` is the first step of a route that a role's rules have.
    fn add_rbac(&mut self) {
        self.add("steps", format!("[{}]", steps().map(|(need, _)| step_as_map(need)).unique().join(",\n")));
        self.add(
            "readConfigMaps",
            "variables.inputs.filter(it, variables.home == '' || it.startsWith(variables.home + '/'))\
             .map(it, it.split(' ')[0].split('/')).filter(it, it[1] == 'configmaps').map(it, it[2])",
        );

        let has_step = ["verbs", "apiGroups", "resources"]
            .map(|part| format!("rule.?{part}.orValue([]).exists(it, it == '*' || it in step['{part}'])"));
        let has_step = all(has_step);
        let found = |steps: &str, condition: &str| {
            format!("{steps}.filter(step, object.rules.exists(rule, {has_step} && {condition}))")
        };
        // RBAC matches the empty name to a request that names no object, such as a list of all.
        let by_name = |need: &Need, for_any: &str, for_name: &str| {
            let names = "rule.?resourceNames.orValue([])";
            let condition =
                format!("(((size({names}) == 0 || '' in {names}) && {for_any}) || {names}.exists(name, {for_name}))");
            found(&format!("[{}]", step_as_map(need)), &condition)
        };
        let lists = [
            found("variables.steps", "true"),
            by_name(&READ_SECRETS, "size(variables.sealed) > 0", &is_sealed("name")),
            by_name(
                &WRITE_CONFIG_MAPS,
                "size(variables.readConfigMaps) > 0",
                &format!("name == '{ROOT_CA_CONFIG_MAP}' || name in variables.readConfigMaps"),
            ),
        ];
        let in_words = first_text(&format!("({}).map(step, step['words'][0])", lists.join(" + ")));
        self.add("roleStep", format!("has(object.rules) && object.rules != null ? {in_words} : ''"));
    }

    fn add_objection(&mut self) {
        let cases = [
            (
                "request.operation == 'CONNECT'".to_owned(),
                format!("{} in {GROUPS} ? '' : 'a shell must go through the gateway, which can see what its pod holds'", quote(INSPECTED_GROUP)),
            ),
            ("variables.subresource == 'status'".into(), "'the gateway goes by a pod\\'s status before it opens a shell'".into()),
            (
                "variables.isWorkload && !variables.isSamePod && variables.podRoute != ''".into(),
                "variables.specPath + variables.podRoute + variables.consequence".into(),
            ),
            (
                "variables.account != '' && [variables.home + '/' + variables.account, variables.home + '/*', '*/*']\
                 .exists(account, account in variables.accounts)"
                    .into(),
                "variables.accountReaches".into(),
            ),
            (
                "variables.resource in ['configmaps', 'secrets'] && variables.reader != ''".into(),
                "'\"' + object.metadata.name + '\" could change what runs in ' + variables.reader + ', which can reach those Secrets'".into(),
            ),
            (
                "variables.resource in ['roles', 'clusterroles'] && variables.roleStep != ''".into(),
                "'rules have a right that leads to those Secrets: ' + variables.roleStep".into(),
            ),
            (
                "variables.resource in ['rolebindings', 'clusterrolebindings'] && (object.roleRef.name.startsWith('keelward') \
                 || ((object.roleRef.kind == 'Role' ? variables.home : '') + '/' + object.roleRef.name) in variables.roles)"
                    .into(),
                "'roleRef is \"' + object.roleRef.name + '\", whose rights lead to those Secrets'".into(),
            ),
        ];
        self.add("objection", cases.iter().map(|(when, words)| format!("{when} ? ({words}) :\n")).join("") + "''");
    }
}

/// Whether the Secret of this name is sealed in the request's namespace.
fn is_sealed(name: &str) -> String {
    format!("variables.sealed.exists(beginning, ({name} + '$').startsWith(beginning))")
}

fn namespace_test(test: &NamespaceTest) -> String {
    let by_name = test.names.iter().map(|pattern| match pattern {
        Pattern::Any => "true".into(),
        Pattern::Exact(name) => format!("variables.home == {}", quote(name)),
        Pattern::Prefix(prefix) => format!("variables.home.startsWith({})", quote(prefix)),
    });
    let mut conditions = vec![any(by_name)];
    conditions.extend(test.except.iter().map(|name| format!("variables.home != {}", quote(name))));
    for requirement in test.selector.iter().flat_map(|selector| selector.requirements()) {
        let key = quote(&requirement.key);
        let mut has_label = vec![format!("{key} in variables.labels")];
        has_label
            .extend(requirement.values.iter().map(|values| format!("variables.labels[{key}] in {}", list(values))));
        conditions.push(format!("{}{}", if requirement.negated { "!" } else { "" }, all(has_label)));
    }
    all(conditions)
}

/// A rule's `*/exec` is that subresource of every resource.
fn step_as_map(need: &Need) -> String {
    let wildcards = need.resources.iter().filter_map(|resource| Some(format!("*/{}", resource.split_once('/')?.1)));
    let resources = need.resources.iter().map(|resource| (*resource).to_owned()).chain(wildcards);
    let words = format!("{} on {}", need.verbs.join(" or "), need.resources.join(" or "));
    format!(
        "{{'verbs': {}, 'apiGroups': {}, 'resources': {}, 'words': {}}}",
        list(need.verbs),
        list(need.groups),
        list(resources),
        list([words])
    )
}
