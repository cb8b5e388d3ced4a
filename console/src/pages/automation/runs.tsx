// The list of runs, and how a run's state is shown.

import { Link } from 'wouter';
import { useGraph } from '../../api/cache';
import { graphql } from '../../gql';
import type { PlaybookRunsQuery, RunState } from '../../gql/graphql';
import { path, shortName } from '../../lib/text';
import { Badge, type Tone } from '../../ui/Badge';
import { Empty, Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { When } from '../../ui/Time';

const List = graphql(`
  query PlaybookRuns {
    playbookRuns(first: 200) {
      id
      playbook
      target
      startedBy
      startedAt
      state
      cancelledBy
      canApprove
    }
  }
`);

export const TONES: Record<RunState, Tone> = {
  Waiting: 'warn',
  Running: 'info',
  Succeeded: 'good',
  Failed: 'bad',
  Cancelled: 'plain',
  Interrupted: 'bad',
};

export const runHref = (id: string) => path`/automation/runs/${id}`;

type Listed = PlaybookRunsQuery['playbookRuns'][number];

export function RunBadge({ run }: { run: Pick<Listed, 'state' | 'cancelledBy' | 'canApprove'> }) {
  const { state, cancelledBy, canApprove } = run;
  if (state === 'Waiting') return <Badge tone="warn">Waiting for {canApprove ? 'you' : 'approval'}</Badge>;
  if (state === 'Running' && cancelledBy) return <Badge tone="warn">Cancelling</Badge>;
  return <Badge tone={TONES[state]}>{state}</Badge>;
}

const COLUMNS: Column<Listed>[] = [
  {
    name: 'Playbook',
    text: (row) => row.playbook,
    cell: (row) => <Link href={runHref(row.id)}>{shortName(row.playbook)}</Link>,
  },
  { name: 'State', width: '11rem', text: (row) => row.state, cell: (row) => <RunBadge run={row} /> },
  { name: 'Target', text: (row) => row.target },
  { name: 'Started by', text: (row) => row.startedBy },
  { name: 'Started', width: '7rem', text: (row) => row.startedAt, cell: (row) => <When at={row.startedAt} /> },
];

export function Runs() {
  return (
    <Loaded from={useGraph(List, {}, { refetchInterval: 5_000 })}>
      {({ playbookRuns }) => (
        <Table
          label="Runs"
          rows={playbookRuns}
          columns={COLUMNS}
          rowKey={(row) => row.id}
          empty={<Empty title="No runs yet" />}
        />
      )}
    </Loaded>
  );
}
