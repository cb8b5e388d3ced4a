// The clusters and namespaces that the caller can see.

import { skipToken, useQuery } from '@tanstack/react-query';
import { graphql } from '../gql';
import { useGraph } from './cache';
import { allPages, request } from './client';
import { useMayHaveAny } from './holdings';

const ClusterNames = graphql(`
  query ClusterNames {
    clusters {
      name
    }
  }
`);

const Namespaces = graphql(`
  query Namespaces($cluster: String!, $after: String) {
    namespaces(cluster: $cluster, first: 500, after: $after) {
      items {
        name
      }
      next
    }
  }
`);

/** Whoever sees a cluster has an action that begins with one of these. */
const SHOWS_CLUSTERS = ['k8s/', 'helm/', 'platform/cluster/', 'rbac/projector/'];

export function useClusterNames() {
  const maySeeAny = useMayHaveAny(SHOWS_CLUSTERS);
  const { data, error, refetch } = useGraph(ClusterNames, maySeeAny ? {} : null);
  const query = maySeeAny === false ? { data: { clusters: [] }, error: null, refetch } : { data, error, refetch };
  return { query, names: query.data?.clusters.map(({ name }) => name) ?? [] };
}

export function useNamespaces(cluster: string | undefined) {
  return useQuery({
    queryKey: ['namespaces', cluster],
    queryFn: cluster
      ? async ({ signal }) => {
          const all = await allPages(
            async (after) => (await request(Namespaces, { cluster, after }, signal)).namespaces,
          );
          return all.items.map(({ name }) => name);
        }
      : skipToken,
  });
}
