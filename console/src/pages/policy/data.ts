import { useEffect } from 'react';
import { refresh, useGraph } from '../../api/cache';
import { hasCode } from '../../api/client';
import { readAll, useDecisions, useIsAllowed, type Decision } from '../../api/decisions';
import { describeError } from '../../api/errors';
import { graphql } from '../../gql';
import type { ObjectsQuery } from '../../gql/graphql';
import { usable, type Source } from '../../ui/states';
import { hasPasses, keyOf, typeOf } from './kinds';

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
      lastPass {
        at
        error
      }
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
      lastPass {
        at
        error
      }
      yaml
      revision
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

/** An object's text, as of the revision at which it was read. */
export interface Version {
  /** Such as `RoleBinding default/web`. */
  key: string;
  yaml: string;
  revision: number;
}

const PASS_POLL_MS = 5_000;

/** A pass makes no revision, so nothing announces its result. */
const pollingFor = (kind: string) => ({ refetchInterval: hasPasses(kind) ? PASS_POLL_MS : undefined });

export const useObjects = (kind: string) => useGraph(Objects, { kind }, pollingFor(kind));
export const useWarnings = () => useGraph(Lint, {});
export const useWarningsIfAllowed = () =>
  useGraph(Lint, useIsAllowed({ action: 'platform/access/review' }) ? {} : null);
export const usePeople = () => useGraph(People, {});

/** A list that a page can do without. It is not asked for if it would be refused, since each refusal is audited. */
interface OptionalList<Item> {
  items: Item[] | undefined;
  /** Why there are no items, once that is known. */
  whyNot: string | undefined;
  isLoading: boolean;
}

function optionalList<Item>(decision: Decision | undefined, source: Source<Item[]>): OptionalList<Item> {
  if (decision && !decision.allowed) {
    return { items: undefined, whyNot: decision.error ?? decision.reason, isLoading: false };
  }
  const items = usable(source);
  const whyNot = !items && source.error ? describeError(source.error) : undefined;
  return { items, whyNot, isLoading: !items && !whyNot };
}

export function useObjectsIfAllowed(kind: string, isWanted = true): OptionalList<PolicyObject> {
  const { list } = useDecisions({ list: readAll(typeOf(kind)) });
  const { data, error } = useGraph(Objects, isWanted && list?.allowed ? { kind } : null);
  if (!isWanted) return { items: undefined, whyNot: undefined, isLoading: false };
  return optionalList(list, { data: data?.objects, error });
}

export function usePeopleIfAllowed() {
  const { list } = useDecisions({ list: readAll('person') });
  const { data, error } = useGraph(People, list?.allowed ? {} : null);
  return optionalList(list, { data: data?.people, error });
}

/** The objects of a kind, to suggest in a field. None for someone who may not list them. */
export const useSuggestions = (kind: string) => useObjectsIfAllowed(kind).items ?? [];

export function useObject(address: Address) {
  const { data, error, refetch } = useGraph(OneObject, address, pollingFor(address.kind));
  return { data: data?.objects[0], error, refetch };
}

/** Null while the object loads, and once it is gone or may not be read. */
export function versionOf(source: ReturnType<typeof useObject>): Version | null {
  const object = usable(source);
  return object ? { key: keyOf(object), yaml: object.yaml, revision: object.revision } : null;
}

/** A conflict shows that the page has missed a change, as it does while the live connection is down. */
export function useRefreshOnConflict(error: Error | null) {
  useEffect(() => {
    if (hasCode(error, 'CONFLICT')) void refresh();
  }, [error]);
}
