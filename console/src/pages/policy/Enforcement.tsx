// Saving is not the end of a change: this says how far it has come in the clusters' own RBAC.

import { useQuery } from '@tanstack/react-query';
import { toast } from 'sonner';
import { request } from '../../api/client';
import { describeError } from '../../api/errors';
import { graphql } from '../../gql';
import { count } from '../../lib/text';

const Progress = graphql(`
  query Enforcement($revision: Int!) {
    enforcement(revision: $revision) {
      cluster
      enforced
      reachable
      beyondCeiling
    }
  }
`);

const names = (clusters: readonly { cluster?: string | null }[]): string =>
  clusters.map(({ cluster }) => cluster ?? 'another').join(', ');

function Enforcement({ revision }: { revision: number }) {
  const { data: clusters, error } = useQuery({
    queryKey: ['enforcement', revision],
    queryFn: async ({ signal }) => (await request(Progress, { revision }, signal)).enforcement,
    refetchInterval: ({ state }) =>
      state.data?.some(({ enforced, reachable }) => reachable && !enforced) ? 500 : false,
  });
  if (error) return `Its progress is unknown: ${describeError(error)}`;
  if (!clusters) return 'Asking the clusters…';
  if (clusters.length === 0) return 'In force.';
  const short = clusters.filter(({ beyondCeiling }) => beyondCeiling.length > 0);
  if (short.length > 0) {
    const actions = new Set(short.flatMap(({ beyondCeiling }) => beyondCeiling));
    return `Not wholly in force: the ceiling of ${names(short)} lacks ${[...actions].join(', ')}. A cluster admin must raise it.`;
  }
  const done = clusters.filter(({ enforced }) => enforced).length;
  const lost = clusters.filter(({ enforced, reachable }) => !enforced && !reachable);
  return `In force at the gateway, and in ${done} of ${count(clusters.length, 'cluster')}.${lost.length > 0 ? ` Not reached: ${names(lost)}.` : ''}`;
}

interface Outcome {
  revision: number;
  /** What the change stored that has no effect. */
  notInForce?: readonly { object: string; reason: string }[];
  /** Why the change may not be the one that was meant. */
  warnings?: readonly string[];
}

/** Says that a change was stored, and what has come of it. A doubt stays on the screen until it is dismissed. */
export function announce(what: string, { revision, notInForce = [], warnings = [] }: Outcome): void {
  const doubts = [...notInForce.map(({ object, reason }) => `${object} is not in force: ${reason}`), ...warnings];
  if (doubts.length > 0) {
    toast.warning(what, { description: doubts.join('. '), duration: Infinity, closeButton: true });
  } else {
    toast(what, { description: <Enforcement revision={revision} />, duration: 8_000 });
  }
}
