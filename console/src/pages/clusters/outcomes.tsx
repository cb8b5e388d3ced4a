// Doing one thing to several clusters, and saying how it went in each.

import type { ReactNode } from 'react';
import { doubtLostAnswer, refresh } from '../../api/cache';
import { hasCode } from '../../api/client';
import { describeError } from '../../api/errors';
import { count } from '../../lib/text';
import { Badge } from '../../ui/Badge';
import { Button } from '../../ui/Button';
import { Dialog } from '../../ui/Dialog';
import { Facts } from '../../ui/Page';

/** A cluster's name, with its error or null. */
type Outcome = readonly [string, Error | null];

export const nameClusters = (clusters: string[]): string =>
  clusters.length === 1 ? clusters.join() : count(clusters.length, 'cluster');

/** One cluster's failure stops no other. */
export async function forEachCluster(clusters: string[], work: (name: string) => Promise<unknown>): Promise<Outcome[]> {
  const settled = await Promise.allSettled(clusters.map((name) => work(name).catch(doubtLostAnswer)));
  void refresh();
  return settled.map((outcome, index) => [
    clusters[index] ?? '',
    outcome.status === 'rejected' ? (outcome.reason as Error) : null,
  ]);
}

function Verdict({ error, done }: { error: Error | null; done: string }) {
  if (!error) return <Badge tone="good">{done}</Badge>;
  if (hasCode(error, 'OUTCOME_UNKNOWN')) return <Badge tone="warn">Not known</Badge>;
  return <Badge tone="bad">Failed</Badge>;
}

interface Props {
  title: string;
  /** What is said of a cluster in which it worked. */
  done: string;
  outcomes: Outcome[];
  /** Clusters in which it was not tried. */
  skipped?: { cluster: string; why: string }[];
  /** A control that is offered if it failed anywhere. */
  retry?: ReactNode;
  onClose: () => void;
}

export function Outcomes({ title, done, outcomes, skipped = [], retry, onClose }: Props) {
  const results = outcomes.map(
    ([name, error]) =>
      [
        name,
        <>
          <Verdict error={error} done={done} /> {error && describeError(error)}
        </>,
      ] as const,
  );
  const untried = skipped.map(
    ({ cluster, why }) =>
      [
        cluster,
        <>
          <Badge tone="warn">Not applied</Badge> {why}
        </>,
      ] as const,
  );
  return (
    <Dialog wide title={title} onClose={onClose}>
      <Facts of={Object.fromEntries([...results, ...untried])} />
      <div className="row end">
        {outcomes.some(([, error]) => error) && retry}
        <Button tone="primary" onClick={onClose}>
          Done
        </Button>
      </div>
    </Dialog>
  );
}
