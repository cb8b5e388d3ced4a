// Forms for the kinds that are edited most. Each is a view of the YAML, which is what gets applied.

import { use, useState, type ComponentType } from 'react';
import { Checkbox } from '../../ui/fields';
import { useSuggestions } from './data';
import { writeDraft } from './draft';
import { FormContext, List, Text, useField, type FormText, type Selected } from './formFields';
import { referenceOf } from './kinds';
import { EverywhereNotice } from './reach';
import { RoleAndPlace } from './RoleAndPlace';

function automation(word: string): Selected {
  const [name, namespace] = word.split('/').reverse();
  if (name === '*' && namespace && namespace !== '*') return { namespace };
  return { namespace: namespace === '*' ? undefined : namespace, name };
}

const AUTOMATIONS = ['Playbooks', 'Notifications', 'Scrapers', 'Canaries', 'Topologies', 'Plugins'];

function Subjects({ at, legend }: { at: string; legend: string }) {
  const teams = useSuggestions('Team').map(({ name }) => name);
  const [given] = useField(at);
  const [startsOpen] = useState(AUTOMATIONS.some((name) => name.toLowerCase() in Object(given)));
  return (
    <fieldset className="stack">
      <legend>{legend}</legend>
      <div className="fields">
        <List at={`${at}.teams`} label="Teams" suggestions={teams} />
        <List at={`${at}.people`} label="People" />
        <List at={`${at}.services`} label="Services" />
      </div>
      <details open={startsOpen}>
        <summary>Automation</summary>
        <div className="fields">
          {AUTOMATIONS.map((name) => (
            <List
              key={name}
              at={`${at}.${name.toLowerCase()}`}
              label={name}
              placeholder="namespace/name"
              parse={automation}
            />
          ))}
        </div>
      </details>
    </fieldset>
  );
}

const DENY = ['spec', 'deny'];
const CLOSE_ROUTES = ['spec', 'closeIndirectRoutes'];

/** Only a deny can close routes, so the two fields change together. */
function Effect() {
  const { text, read, onChange } = use(FormContext) as FormText;
  const isDeny = read(DENY) === true;
  const closesRoutes = read(CLOSE_ROUTES) === true;
  // Turning a deny off and on again must not leave it weaker than it was.
  const [closedRoutes, setClosedRoutes] = useState(false);
  const setDeny = (deny: boolean) => {
    setClosedRoutes(closesRoutes);
    onChange(writeDraft(writeDraft(text, DENY, deny), CLOSE_ROUTES, deny && (closesRoutes || closedRoutes)));
  };
  return (
    <>
      <Checkbox label="Deny this Role, whatever else the subjects hold" checked={isDeny} onChange={setDeny} />
      {(isDeny || closesRoutes) && (
        <Checkbox
          label="Also close the indirect routes to its Secrets"
          hint="Such as a pod that mounts one. The Role must have k8s/secrets/reveal, and only an admin may set this."
          checked={closesRoutes}
          onChange={(closes) => onChange(writeDraft(text, CLOSE_ROUTES, closes))}
        />
      )}
    </>
  );
}

function BindingForm() {
  const { isNew, read } = use(FormContext) as FormText;
  const scopes = useSuggestions('Scope').map(referenceOf);
  return (
    <>
      <div className="fields">
        <Text at="metadata.name" label="Name" disabled={!isNew} />
        <Text
          at="metadata.namespace"
          label="Folder"
          hint="Where the binding is kept. It is not a Kubernetes namespace, and limits nothing."
          placeholder="default"
          disabled={!isNew}
        />
      </div>
      <Text at="spec.description" label="Description" />
      <RoleAndPlace />
      <EverywhereNotice read={read} />
      <Effect />
      <Subjects at="spec.subjects" legend="Subjects" />
      <Subjects at="spec.except" legend="Except" />
      <fieldset className="fields">
        <legend>Limits</legend>
        <Text at="spec.constraint.resource.scopeRef" label="Only resources in Scope" suggestions={scopes} />
        <Text at="spec.constraint.target.scopeRef" label="Only targets in Scope" suggestions={scopes} />
        <Text at="spec.expiresAt" label="Expires at" placeholder="2031-01-01T00:00:00Z" />
      </fieldset>
    </>
  );
}

function TeamForm() {
  const { isNew } = use(FormContext) as FormText;
  return (
    <>
      <Text at="metadata.name" label="Name" disabled={!isNew} />
      <Text at="spec.description" label="Description" />
      <List
        at="spec.members"
        label="Members"
        hint="One on each line. Mapped members are not listed here, and are left alone."
        isLong
      />
    </>
  );
}

export const FORMS: Record<string, ComponentType | undefined> = { RoleBinding: BindingForm, Team: TeamForm };
