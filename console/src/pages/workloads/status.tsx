// How the health of a workload or a pod is shown.

import type { PodRowFragment, WorkloadRowFragment } from '../../gql/graphql';
import { useClock } from '../../lib/hooks';
import { Badge, type Tone } from '../../ui/Badge';

/** How many of a workload's pods are ready, and whether its rollout is paused. */
export function Readiness({ workload: { ready, desired, updated, paused } }: { workload: WorkloadRowFragment }) {
  const tone = desired === 0 ? 'plain' : ready >= desired && updated >= desired ? 'good' : 'warn';
  return (
    <span className="chips">
      <Badge tone={tone}>
        {ready} of {desired} ready
      </Badge>
      {paused && <Badge tone="warn">Paused</Badge>}
    </span>
  );
}

/** The kubelet itself counts a container as crashing until it has run for this long. */
const RECENT_RESTART_MS = 10 * 60_000;

const ENDED = ['Completed', 'Succeeded', 'Terminating'];
const STARTING = /^(Pending|SchedulingGated|ContainerCreating|PodInitializing|Init:\d+\/\d+)$/;

/** kubectl has too many words for a fault to list, so any word that is not known is taken for one. */
function toneOf(status: string): Tone {
  if (status === 'Running') return 'good';
  if (ENDED.includes(status)) return 'plain';
  return STARTING.test(status) ? 'warn' : 'bad';
}

/** kubectl's status. That is "Running" even between crashes or with a failing probe, which must not look healthy. */
export function PodStatus({ pod }: { pod: PodRowFragment }) {
  const { status, readyContainers, totalContainers, lastRestartAt } = pod;
  const hasJustRestarted = useClock((now) => now - Date.parse(lastRestartAt ?? '') < RECENT_RESTART_MS);
  if (status === 'Running' && readyContainers < totalContainers) return <Badge tone="warn">Running, not ready</Badge>;
  if (status === 'Running' && hasJustRestarted) return <Badge tone="warn">Running, restarted</Badge>;
  return <Badge tone={toneOf(status)}>{status}</Badge>;
}
