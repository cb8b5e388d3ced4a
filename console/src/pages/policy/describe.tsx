// What is worth saying about an object of each kind, in a list and on its own page.

import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { count, roleName, sentence, shortName } from '../../lib/text';
import { Badge, Chips, type Tone } from '../../ui/Badge';
import { When } from '../../ui/Time';
import { specOf, type PolicyObject, type Spec, type Subjects, type TeamMapping } from './data';
import { hasPasses, objectHref } from './kinds';
import { LastPass } from './passes';
import { Reach } from './reach';

export interface Trait {
  name: string;
  width?: string;
  read: (spec: Spec, object: PolicyObject) => string | string[] | undefined;
  show?: (text: string, object: PolicyObject) => ReactNode;
  /** Left out of lists, for room. */
  isDetail?: boolean;
}

const PREFIXES: Record<string, string> = { people: '', canaries: 'canary:', topologies: 'topology:' };

function subjectIds(subjects: Subjects = {}): string[] {
  return Object.entries(subjects).flatMap(([field, entries = []]) => {
    const prefix = PREFIXES[field] ?? field.replace(/s$/, ':');
    return entries.map(
      (entry) => prefix + (typeof entry === 'string' ? entry : `${entry.namespace ?? '*'}/${entry.name ?? '*'}`),
    );
  });
}

/** A bare name refers to the referrer's own namespace. */
export function reference(kind: string, text: string, from: PolicyObject) {
  const whole = text.includes('/') ? text : `${from.namespace ?? 'default'}/${text}`;
  return <Link href={objectHref(kind, whole)}>{kind === 'Role' ? roleName(text) : shortName(text)}</Link>;
}

const scopeLink = (text: string, object: PolicyObject) => reference('Scope', text, object);
const role: Trait = {
  name: 'Role',
  read: (spec) => spec.role,
  show: (text, object) => reference('Role', text, object),
};
const place: Trait = { name: 'Where', read: (spec) => spec.scope ?? '/', show: (text) => <code>{text}</code> };
const reach: Trait = {
  name: 'Where',
  read: ({ scope = '/' }) => (scope === '/' ? '/ everywhere' : scope),
  show: (_, object) => <Reach spec={specOf(object)} />,
};
const folder: Trait = {
  name: 'Folder',
  read: (_, { namespace }) => (namespace && namespace !== 'default' ? namespace : undefined),
  show: (text) => (
    <>
      {text} <small>Where this object is kept. It is not a Kubernetes namespace, and limits nothing</small>
    </>
  ),
  isDetail: true,
};
const description: Trait = { name: 'Description', read: (spec) => spec.description };
const constraints: Trait[] = [
  { name: 'Only resources in', read: (spec) => spec.constraint?.resource?.scopeRef, show: scopeLink, isDetail: true },
  { name: 'Only targets in', read: (spec) => spec.constraint?.target?.scopeRef, show: scopeLink, isDetail: true },
];

const connection: Trait = {
  name: 'Connection',
  read: (spec) => spec.connection,
  show: (text, object) => reference('Connection', text, object),
};
const polling: Trait[] = [
  connection,
  { name: 'Every', width: '6rem', read: (spec) => spec.interval },
  {
    name: 'Last pass',
    read: (_, { lastPass }) => (lastPass ? `${lastPass.at} ${lastPass.error ?? ''}` : 'None yet'),
    show: (_, object) => <LastPass object={object} />,
  },
];

const both = (patterns: string[] = [], selector?: string) => [...patterns, ...(selector ? [selector] : [])];

const describeTarget = (target: Record<string, Record<string, unknown>>) =>
  Object.entries(target).map(
    ([type, fields]) =>
      `${type} ${Object.entries(fields)
        .map(([key, value]) => `${key}: ${String(value)}`)
        .join(', ')}`,
  );

const describeMapping = ({ claim = 'groups', value, team = '*' }: TeamMapping) => `${claim}: ${value} → ${team}`;

const notificationFilters = ({ accessPolicies = [], scope, clusters = [] }: Spec) => [
  ...accessPolicies.map((policy) => `AccessPolicy ${shortName(policy)}`),
  ...(scope ? [`path ${scope}`] : []),
  ...clusters.map((cluster) => `cluster ${cluster}`),
];

const describeSignIn = ({ signIn }: Spec) =>
  [signIn?.maxAge && `within the last ${signIn.maxAge}`, signIn?.acr && `of the strength ${signIn.acr}`]
    .filter(Boolean)
    .join(', ');

const describeOutput = ({ entries = [], objects = [] }: Spec) =>
  `${count(entries.length * objects.length, 'object')} from ${count(entries.length, 'entry', 'entries')}`;

const TRAITS: Record<string, Trait[] | undefined> = {
  RoleBinding: [
    {
      name: 'Effect',
      width: '5.5rem',
      read: (spec) => (spec.deny ? 'Deny' : 'Allow'),
      show: (text) => <Badge tone={text === 'Deny' ? 'bad' : 'plain'}>{text}</Badge>,
    },
    {
      name: 'Indirect routes',
      read: (spec) =>
        spec.closeIndirectRoutes ? 'This deny also closes the indirect routes to its Secrets' : undefined,
      isDetail: true,
    },
    role,
    { name: 'Subjects', width: '23%', read: (spec) => subjectIds(spec.subjects) },
    { name: 'Except', read: (spec) => subjectIds(spec.except), isDetail: true },
    reach,
    ...constraints,
    folder,
    { name: 'Expires', read: (spec) => spec.expiresAt, show: (at) => <When at={at} />, isDetail: true },
  ],
  AccessPolicy: [
    role,
    reach,
    ...constraints,
    folder,
    { name: 'Eligible', read: (spec) => subjectIds(spec.eligible) },
    { name: 'Approvers', read: (spec) => (spec.approvers ? subjectIds(spec.approvers) : 'None needed') },
    { name: 'Longest', width: '6rem', read: (spec) => spec.maxDuration },
    { name: 'Sign-in', read: (spec) => sentence(describeSignIn(spec)) },
  ],
  RecordingPolicy: [
    description,
    { name: 'Clusters', read: (spec) => (spec.clusterSelector ? [spec.clusterSelector] : 'All') },
    place,
  ],
  Role: [description, { name: 'Rules', read: (spec) => spec.rules?.map(({ name }) => name) }],
  Scope: [{ name: 'Targets', width: '55%', read: (spec) => spec.targets?.flatMap(describeTarget) }],
  ResourceGroup: [
    {
      name: 'Boundary',
      read: (spec) => spec.boundary,
      show: (text) => <Link href={objectHref('Boundary', text)}>{text}</Link>,
    },
    {
      name: 'Clusters',
      read: (spec) => ((spec.clusters ?? spec.clusterSelector) ? both(spec.clusters, spec.clusterSelector) : 'Any'),
    },
    { name: 'Namespaces', read: (spec) => both(spec.namespaces, spec.namespaceSelector) },
    { name: 'Namespace managers', read: (spec) => subjectIds(spec.namespaceManagers), isDetail: true },
    {
      name: 'Lowest Pod Security level',
      read: (spec) => spec.podSecurity ?? (spec.namespaceManagers && 'restricted'),
      isDetail: true,
    },
  ],
  Team: [description, { name: 'Added by hand', read: (spec) => spec.members }],
  IdentityProvider: [
    { name: 'Issuer', read: (spec) => spec.issuer },
    { name: 'Teams', read: (spec) => spec.teams?.map(describeMapping) },
    { name: 'Team patterns', read: (spec) => spec.teamPatterns?.map(describeMapping) },
  ],
  Template: [
    description,
    { name: 'Makes', read: describeOutput },
    { name: 'Entries', read: (spec) => spec.entries?.map(({ name }) => name) },
    {
      name: 'For each entry',
      read: (spec) => spec.objects?.map(({ kind, metadata }) => `${kind} ${metadata.name}`),
      isDetail: true,
    },
  ],
  Action: [{ name: 'Action', read: (spec) => spec.action ?? spec.apiGroups?.map((group) => `k8s/${group}/*`) }],
  Playbook: [
    { name: 'Target', read: (spec) => spec.target?.type },
    { name: 'Parameters', read: (spec) => spec.parameters?.map(({ name }) => name) },
    { name: 'Steps', read: (spec) => spec.steps?.map(({ name }) => name) },
    { name: 'Approval', read: (spec) => (spec.approval ? 'Needed' : 'None needed') },
  ],
  Connection: [{ name: 'URL', read: (spec) => spec.url }],
  Notification: [
    { name: 'Events', read: (spec) => spec.events },
    { name: 'Only for', read: notificationFilters },
    connection,
    { name: 'Channel', read: (spec) => spec.channel },
  ],
  Scraper: polling,
  Canary: polling,
  Topology: polling,
};

export const traitsOf = (kind: string) => TRAITS[kind] ?? [description];

export function showTrait({ read, show }: Trait, object: PolicyObject, most: number): ReactNode {
  const value = read(specOf(object), object);
  if (Array.isArray(value)) return value.length > 0 && <Chips items={value} most={most} />;
  return value && show ? show(value, object) : value;
}

export function statusOf({ kind, conditions, lastPass }: PolicyObject, hasWarning: boolean): [Tone, string] {
  const failed = conditions.filter(({ status }) => status !== 'True').map(({ type }) => type);
  if (failed.includes('Ready')) return ['bad', 'Not ready'];
  if (typeof lastPass?.error === 'string') return ['bad', 'Failing'];
  if (hasPasses(kind) && !lastPass) return ['plain', 'Not run yet'];
  if (failed.length > 0) return ['warn', 'Partly applies'];
  return hasWarning ? ['warn', 'Warning'] : ['good', 'Ready'];
}
