// The question that the address holds, shaped by what the catalogue says its action acts on.

import { useGraph } from '../../api/cache';
import { inCluster, type Question } from '../../api/decisions';
import { useClusterNames } from '../../api/places';
import { useMe } from '../../api/session';
import { graphql } from '../../gql';
import { useAddress, useSettled } from '../../lib/hooks';
import { parseLabels } from '../../lib/text';
import { hasPath } from '../policy/kinds';

const Catalogue = graphql(`
  query Actions {
    actions {
      name
      on
    }
  }
`);

const TYPING_MS = 250;

export type Asking = ReturnType<typeof useQuestion>;

export function useQuestion() {
  const [address, update] = useAddress();
  const catalogue = useGraph(Catalogue, {});
  const me = useMe();
  const clusters = useClusterNames().names;
  const { as = '', action = '', cluster = clusters[0] ?? '', namespace = '', name = '', tags = '' } = address;
  const { path = '', targetType = '', targetName = '', targetTags = '' } = address;
  const fields = { as, action, cluster, namespace, name, path, tags, targetType, targetName, targetTags };
  const actions = catalogue.data?.actions ?? [];
  const on = actions.find((listed) => listed.name.toLowerCase() === action.toLowerCase())?.on;
  const isKubernetes = on === 'namespaced' || on === 'cluster-scoped';

  function build(): Question | null {
    if (!on || !me) return null;
    const who = as.trim() || me.principal;
    if (on === 'nothing') return { as: who, action };
    if (isKubernetes) {
      const place = {
        cluster,
        namespace: on === 'namespaced' ? namespace.trim() : null,
        name: name.trim() || undefined,
      };
      return cluster ? { as: who, ...inCluster(action, place) } : null;
    }
    const resource = {
      type: on,
      namespace: namespace.trim() || undefined,
      name: name.trim() || undefined,
      scope: (hasPath(on) && path.trim()) || undefined,
      tags: parseLabels(tags),
    };
    const target = { type: targetType, name: targetName || undefined, tags: parseLabels(targetTags) };
    return { as: who, action, resource, target: on === 'playbook' && targetType ? target : undefined };
  }

  const question = JSON.parse(useSettled(JSON.stringify(build()), TYPING_MS)) as Question | null;
  return { fields, update, catalogue, actions, clusters, on, isKubernetes, question };
}
