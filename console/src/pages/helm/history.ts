// A release's revisions, and their values.

import { useGraph } from '../../api/cache';
import { inCluster, useIsAllowed } from '../../api/decisions';
import { graphql } from '../../gql';
import type { ReleaseRowFragment } from '../../gql/graphql';
import { usable } from '../../ui/states';
import type { Release } from './release';

export const History = graphql(`
  query HelmHistory($cluster: String!, $namespace: String!, $name: String!) {
    helmHistory(cluster: $cluster, namespace: $namespace, name: $name) {
      ...ReleaseRow
    }
  }
`);

export const ReadValues = graphql(`
  query HelmValues($cluster: String!, $namespace: String!, $name: String!, $revision: Int!) {
    helmValues(cluster: $cluster, namespace: $namespace, name: $name, revision: $revision)
  }
`);

/** A release's revisions, newest first. Undefined unless it exists and the caller may read it. */
export function useRevisionsOf(release: Release) {
  const isAllowed = useIsAllowed(inCluster('helm/releases/read', release));
  const isNamed = release.name !== '' && release.namespace !== '';
  return usable(useGraph(History, isAllowed && isNamed ? release : null, { gcTime: 0 }))?.helmHistory;
}

/** The revision that an upgrade builds on. As in Helm, a failed one counts only if none is deployed. */
export const installedOf = (revisions: ReleaseRowFragment[] | undefined) =>
  revisions?.find(({ status }) => status === 'deployed') ?? revisions?.[0];
