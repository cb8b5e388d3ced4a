// Saving is not the end of a change: this says how far it has come in the clusters' own RBAC.

import { useQuery } from '@tanstack/react-query';
import { toast } from 'sonner';
import { request } from '../../api/client';
import { graphql } from '../../gql';
import { count } from '../../lib/text';

const Progress = graphql(`
  query Enforcement($revision: Int!) {
    enforcement(revision: $revision) {
      cluster
      enforced
      reachable
    }
  }
`);

function Enforcement({ revision }: { revision: number }) {
  const { data: clusters, error } = useQuery({
    queryKey: ['enforcement', revision],
    queryFn: async ({ signal }) => (await request(Progress, { revision }, signal)).enforcement,
    refetchInterval: ({ state }) =>
      state.data?.some(({ enforced, reachable }) => reachable && !enforced) ? 500 : false,
  });
  if (error) return `Its progress is unknown: ${error.message}`;
  if (!clusters) return 'Asking the clusters…';
  if (clusters.length === 0) return 'In force.';
  const done = clusters.filter(({ enforced }) => enforced).length;
  const lost = clusters
    .filter(({ enforced, reachable }) => !enforced && !reachable)
    .map(({ cluster }) => cluster ?? 'another');
  return `In force at the gateway, and in ${done} of ${count(clusters.length, 'cluster')}.${lost.length > 0 ? ` Not reached: ${lost.join(', ')}.` : ''}`;
}

export const announce = (what: string, revision: number) =>
  toast(what, { description: <Enforcement revision={revision} />, duration: 8_000 });
