import { useGraph } from '../../api/cache';
import { readAll, useIsAllowed } from '../../api/decisions';
import { graphql } from '../../gql';
import type { ObjectsQuery } from '../../gql/graphql';
import { typeOf } from './kinds';

export type PolicyObject = ObjectsQuery['objects'][number];

export type Subjects = Record<string, (string | { namespace?: string; name?: string })[] | undefined>;

interface ScopeRef {
  scopeRef: string;
}

export interface Rule {
  name: string;
  action?: string;
  actions?: string[];
  notActions?: string[];
  dataActions?: string[];
  notDataActions?: string[];
  clusterWide?: boolean;
  resource?: ScopeRef;
  target?: ScopeRef;
}

export interface TeamMapping {
  claim?: string;
  value: string;
  /** Only a pattern may leave it out. */
  team?: string;
}

/** The fields that the console shows, of any kind. The API gives an object as JSON, so the schema cannot type them. */
export interface Spec {
  description?: string;
  role?: string;
  scope?: string;
  deny?: boolean;
  closeIndirectRoutes?: boolean;
  subjects?: Subjects;
  except?: Subjects;
  eligible?: Subjects;
  approvers?: Subjects;
  constraint?: { resource?: ScopeRef; target?: ScopeRef };
  expiresAt?: string;
  maxDuration?: string;
  /** An AccessPolicy's. An IdentityProvider has other fields under this name. */
  signIn?: { maxAge?: string; acr?: string };
  rules?: Rule[];
  targets?: Record<string, Record<string, unknown>>[];
  members?: string[];
  boundary?: string;
  clusters?: string[];
  clusterSelector?: string;
  namespaces?: string[];
  namespaceSelector?: string;
  namespaceManagers?: Subjects;
  podSecurity?: string;
  apiGroups?: string[];
  issuer?: string;
  teams?: TeamMapping[];
  teamPatterns?: TeamMapping[];
  url?: string;
  events?: string[];
  accessPolicies?: string[];
  channel?: string;
  connection?: string;
  interval?: string;
  approval?: boolean;
  target?: { type: string };
  parameters?: { name: string; description?: string; default?: string; options?: string[] }[];
  steps?: { name: string }[];
  action?: string;
  entries?: { name: string }[];
  objects?: { kind: string; metadata: { name: string } }[];
}

export const specOf = (object: { json: unknown }) => (object.json as { spec?: Spec }).spec ?? {};

const Objects = graphql(`
  query Objects($kind: String!) {
    objects(kind: $kind) {
      kind
      namespace
      name
      builtIn
      madeBy {
        template
        entry
      }
      json
      conditions {
        type
        status
        reason
        message
      }
    }
  }
`);

const OneObject = graphql(`
  query OneObject($kind: String!, $namespace: String, $name: String!) {
    objects(kind: $kind, namespace: $namespace, name: $name) {
      kind
      namespace
      name
      builtIn
      madeBy {
        template
        entry
      }
      json
      yaml
      set
      conditions {
        type
        status
        reason
        message
      }
    }
  }
`);

const Lint = graphql(`
  query Lint {
    lint {
      severity
      message
      hint
      object
      field
    }
  }
`);

const People = graphql(`
  query People {
    people {
      id
      provider
      teams
      mappedTeams
      status
      statusReason
      lastSeenAt
      lastConfirmedAt
      provisioned
    }
  }
`);

export interface Address {
  kind: string;
  namespace: string | null;
  name: string;
}

export const useObjects = (kind: string) => useGraph(Objects, { kind });
export const useWarnings = () => useGraph(Lint, {});
export const useWarningsIfAllowed = () =>
  useGraph(Lint, useIsAllowed({ action: 'platform/access/review' }) ? {} : null);
export const usePeople = () => useGraph(People, {});

/** The objects of a kind, to suggest in a field. None for someone who may not list them. */
export const useSuggestions = (kind: string) =>
  useGraph(Objects, useIsAllowed(readAll(typeOf(kind))) ? { kind } : null).data?.objects ?? [];

export function useObject(address: Address) {
  const { data, error, refetch } = useGraph(OneObject, address);
  return { data: data?.objects[0], error, refetch };
}
