// The kinds of object, where each lives in the console, and a first draft of each.

import { path } from '../../lib/text';

export interface Kind {
  kind: string;
  title: string;
  about: string;
  draft: Record<string, unknown>;
  isGlobal?: boolean;
}

export const ACCESS_KINDS: Kind[] = [
  {
    kind: 'RoleBinding',
    title: 'Bindings',
    about: 'A binding gives a Role to subjects at a place, or denies it to them.',
    draft: { role: '', scope: '/' },
  },
  {
    kind: 'Role',
    title: 'Roles',
    about: 'A Role is a named set of actions.',
    draft: { rules: [{ name: 'read', actions: ['k8s/*/read'] }] },
  },
  {
    kind: 'AccessPolicy',
    title: 'Access policies',
    about: 'An AccessPolicy lets the eligible ask for a Role for a limited time.',
    draft: { role: '', scope: '/', eligible: { teams: [''] }, approvers: { teams: [''] }, maxDuration: '1h' },
  },
  {
    kind: 'RecordingPolicy',
    title: 'Recording policies',
    about: 'A RecordingPolicy says in which clusters and namespaces shells are recorded.',
    draft: { clusterSelector: 'env=prod', scope: '/' },
    isGlobal: true,
  },
  {
    kind: 'Scope',
    title: 'Scopes',
    about: 'A Scope is a set of resources, which narrows a rule or a binding.',
    draft: { targets: [{ kubernetes: { namespace: '' } }] },
  },
  {
    kind: 'ResourceGroup',
    title: 'Resource groups',
    about: 'A ResourceGroup is a set of namespaces, at /boundary/group.',
    draft: { boundary: '', namespaces: [''] },
    isGlobal: true,
  },
  {
    kind: 'Boundary',
    title: 'Boundaries',
    about: 'A Boundary holds resource groups, at /boundary.',
    draft: { description: '' },
    isGlobal: true,
  },
  {
    kind: 'Team',
    title: 'Teams',
    about: 'A Team has members added by hand, and those that a provider maps into it.',
    draft: {},
    isGlobal: true,
  },
  {
    kind: 'ServicePrincipal',
    title: 'Services',
    about: 'A ServicePrincipal is a machine’s identity.',
    draft: { maxTokenLifetime: '30d' },
    isGlobal: true,
  },
  {
    kind: 'IdentityProvider',
    title: 'Providers',
    about: 'An IdentityProvider signs people in, and maps their claims to teams.',
    draft: { issuer: '', signIn: { clientId: '', clientSecret: '', emailDomains: [''] } },
    isGlobal: true,
  },
  {
    kind: 'Template',
    title: 'Templates',
    about: 'A Template makes the same objects for each entry of a list. In them, $(name) stands for the entry’s name.',
    draft: {
      description: 'Each team edits the namespace of its name',
      entries: [{ name: 'team-a' }, { name: 'team-b' }],
      defaults: { boundary: '' },
      objects: [
        {
          kind: 'ResourceGroup',
          metadata: { name: '$(name)' },
          spec: { boundary: '$(boundary)', namespaces: ['$(name)'] },
        },
        {
          kind: 'RoleBinding',
          metadata: { name: '$(name)-edits' },
          spec: { role: 'keelward-builtin/editor', scope: '/$(boundary)/$(name)', subjects: { teams: ['$(name)'] } },
        },
      ],
    },
  },
  {
    kind: 'Action',
    title: 'Custom actions',
    about: 'An Action adds a custom resource to the catalogue.',
    draft: {
      action: '',
      namespaced: true,
      rules: [{ apiGroups: [''], resources: [''], verbs: ['get', 'list', 'watch'] }],
    },
    isGlobal: true,
  },
];

export const PLAYBOOK: Kind = {
  kind: 'Playbook',
  title: 'Playbooks',
  about: 'A playbook does one risky thing for someone who does not hold the rights to do it.',
  draft: {
    steps: [
      {
        name: 'restart',
        kubernetes: { operation: 'restart', cluster: '', kind: 'Deployment', namespace: '', name: '' },
      },
    ],
  },
};

const POLLING = { connection: '', interval: '5m' };

export const AUTOMATION_KINDS: Kind[] = [
  PLAYBOOK,
  {
    kind: 'Connection',
    title: 'Connections',
    about: 'A Connection is an HTTP service and its credentials.',
    draft: { type: 'http', url: '' },
  },
  {
    kind: 'Notification',
    title: 'Notifications',
    about: 'A Notification tells of events, or runs a playbook on them.',
    draft: { events: ['accessRequested'], connection: '' },
  },
  { kind: 'Scraper', title: 'Scrapers', about: 'A Scraper fills the catalogue with configs.', draft: POLLING },
  { kind: 'Canary', title: 'Canaries', about: 'A Canary probes a connection, and yields a check.', draft: POLLING },
  { kind: 'Topology', title: 'Topologies', about: 'A Topology fills the catalogue with components.', draft: POLLING },
  { kind: 'View', title: 'Views', about: 'A View is a saved search of the catalogue.', draft: { type: 'config' } },
  {
    kind: 'Plugin',
    title: 'Plugins',
    about: 'A Plugin is an outside program that looks up connections.',
    draft: { description: '' },
  },
];

export const kindHref = (kind: string) =>
  `/${AUTOMATION_KINDS.some((one) => one.kind === kind) ? 'automation' : 'policy'}/${kind.toLowerCase()}`;

/** `reference` is `name`, or `namespace/name`. A dash holds the place of no namespace. */
export function objectHref(kind: string, reference: string) {
  const [name = '', namespace = '-'] = reference.split('/').reverse();
  return kindHref(kind) + path`/${namespace}/${name}`;
}

export const referenceOf = ({ namespace, name }: { namespace?: string | null; name: string }) =>
  namespace ? `${namespace}/${name}` : name;

/** The key by which the server names an object, such as `RoleBinding default/web`. */
export const keyOf = (object: { kind: string; namespace?: string | null; name: string }) =>
  `${object.kind} ${referenceOf(object)}`;

/** Whether objects of the kind are given at a path, such as `/acme/payments`. It also takes a resource type. */
export const hasPath = (kind: string) => ['roleBinding', 'accessPolicy'].includes(typeOf(kind));

/** Whether objects of the kind run by themselves, once in each interval. */
export const hasPasses = (kind: string) => ['Scraper', 'Canary', 'Topology'].includes(kind);

/** The kind as a resource type, for questions. */
export const typeOf = (kind: string) => kind.charAt(0).toLowerCase() + kind.slice(1);
