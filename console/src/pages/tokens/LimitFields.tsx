// Narrowing a token to one Role, and to a place.

import { useGraph } from '../../api/cache';
import { readAll, useIsAllowed } from '../../api/decisions';
import { graphql } from '../../gql';
import type { LimitInput } from '../../gql/graphql';
import { Input, Select } from '../../ui/fields';
import { Notice } from '../../ui/states';

/** Anyone may ask for these, so opening the form is never logged as a refusal. */
const Held = graphql(`
  query TokenSuggestions {
    access {
      allows {
        role
      }
    }
    ownClusters {
      name
    }
  }
`);

const Roles = graphql(`
  query RoleNames {
    objects(kind: "Role") {
      namespace
      name
    }
  }
`);

const READ_ONLY_ROLE = 'keelward-builtin/platform-reader';

const REACHES = [
  ['read', 'Only read'],
  ['role', 'Only what one Role allows'],
  ['all', 'All that I can'],
] as const;

/** What is in the form. */
export interface LimitDraft {
  reach: string;
  role: string;
  cluster: string;
  namespace: string;
}

export const READ_ONLY: LimitDraft = { reach: 'read', role: '', cluster: '', namespace: '' };

/** Null for a token with all of its owner's rights. */
export function limitOf({ reach, role, cluster, namespace }: LimitDraft): LimitInput | null {
  if (reach === 'all') return null;
  return {
    role: reach === 'read' ? READ_ONLY_ROLE : role.trim(),
    cluster: cluster.trim() || null,
    namespace: namespace.trim() || null,
  };
}

function useSuggestions() {
  const held = useGraph(Held, {}).data;
  const listed = useGraph(Roles, useIsAllowed(readAll('role')) ? {} : null).data?.objects ?? [];
  const roles = new Set([
    'keelward-builtin/reader',
    ...(held?.access.allows.map(({ role }) => role) ?? []),
    ...listed.map(({ namespace, name }) => `${namespace ?? 'default'}/${name}`),
  ]);
  return { roles: [...roles].sort(), clusters: held?.ownClusters.map(({ name }) => name) };
}

export function LimitFields({ value, onChange }: { value: LimitDraft; onChange: (value: LimitDraft) => void }) {
  const { roles, clusters } = useSuggestions();
  const bind = (field: keyof LimitDraft) => ({
    value: value[field],
    onChange: (text: string) => onChange({ ...value, [field]: text }),
  });
  return (
    <>
      <Select
        label="What it may do"
        hint={
          value.reach === 'read' && 'The built-in Role platform-reader, which has no shells and no values of Secrets.'
        }
        options={REACHES}
        {...bind('reach')}
      />
      {value.reach === 'role' && (
        <Input
          label="Role"
          hint="A built-in one, one in default, or namespace/name."
          required
          suggestions={roles}
          {...bind('role')}
        />
      )}
      {value.reach === 'all' ? (
        <Notice tone="warn">It can do all that you can, including what you are granted later.</Notice>
      ) : (
        <>
          <div className="fields">
            <Input label="Cluster" placeholder="Any" suggestions={clusters} {...bind('cluster')} />
            <Input label="Namespace" placeholder="Any" {...bind('namespace')} />
          </div>
          <p className="muted">
            It can do only what both you and the Role can. It cannot sign in here, manage tokens or ask for access. With
            a cluster or a namespace, it can do nothing in Keelward itself.
          </p>
        </>
      )}
    </>
  );
}
