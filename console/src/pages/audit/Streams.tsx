import { Radio } from 'lucide-react';
import { useGraph } from '../../api/cache';
import { graphql } from '../../gql';
import type { StreamsQuery } from '../../gql/graphql';
import { Button, Guarded } from '../../ui/Button';
import { useDialog } from '../../ui/Dialog';
import { Empty, Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { When } from '../../ui/Time';
import { useSteadyRows } from '../../ui/useSteadyRows';
import { LockDialog, useMayLock } from './Locks';
import { placeOf } from './record';

const Open = graphql(`
  query Streams {
    streams {
      requestId
      principal
      cluster
      verb
      resource
      namespace
      name
      openedAt
    }
  }
`);

type Stream = StreamsQuery['streams'][number];

const keyOf = (stream: Stream) => `${stream.requestId} ${stream.resource} ${stream.openedAt}`;

function StreamTable({ streams }: { streams: Stream[] }) {
  const { rows, isGone, tidy } = useSteadyRows(streams, keyOf);
  const [dialog, open] = useDialog();
  const decision = useMayLock();
  const columns: Column<Stream>[] = [
    { name: 'Principal', text: (row) => row.principal },
    {
      name: 'Request',
      text: (row) => `${row.verb} ${row.resource}`,
      cell: (row) => (
        <code>
          {row.verb} {row.resource}
        </code>
      ),
    },
    { name: 'Where', width: '32%', text: placeOf },
    { name: 'Opened', width: '7rem', text: (row) => row.openedAt, cell: (row) => <When at={row.openedAt} /> },
    {
      name: 'Lock',
      width: '7rem',
      isActions: true,
      cell: ({ principal }) => (
        <Guarded
          decision={decision}
          aria-label={`Lock ${principal}`}
          onClick={() => open((close) => <LockDialog principal={principal} onClose={close} />)}
        >
          Lock
        </Guarded>
      ),
    },
  ];
  const empty = (
    <Empty icon={Radio} title="No open streams">
      Watches, logs, shells and port-forwards through the gateway are listed here.
    </Empty>
  );
  return (
    <div className="stack">
      <Table
        label="Open streams"
        rows={rows}
        columns={columns}
        rowKey={keyOf}
        isGone={isGone}
        goneLabel="Ended"
        empty={empty}
      />
      {rows.some(isGone) && (
        <div className="row">
          <Button onClick={tidy}>Clear those that have ended</Button>
        </div>
      )}
      {dialog}
    </div>
  );
}

export function Streams() {
  return (
    <Loaded from={useGraph(Open, {}, { refetchInterval: 3_000 })}>
      {({ streams }) => <StreamTable streams={streams} />}
    </Loaded>
  );
}
