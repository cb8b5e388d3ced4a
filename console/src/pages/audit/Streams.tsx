import { Radio } from 'lucide-react';
import { useGraph } from '../../api/cache';
import { graphql } from '../../gql';
import type { StreamsQuery } from '../../gql/graphql';
import { Guarded } from '../../ui/Button';
import { useDialog } from '../../ui/Dialog';
import { Empty, Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { When } from '../../ui/Time';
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

export function Streams() {
  const [dialog, open] = useDialog();
  const decision = useMayLock();
  const columns: Column<StreamsQuery['streams'][number]>[] = [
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
    <>
      <Loaded from={useGraph(Open, {}, { refetchInterval: 3_000 })}>
        {({ streams }) => (
          <Table
            label="Open streams"
            rows={streams}
            columns={columns}
            rowKey={(row) => `${row.requestId} ${row.resource} ${row.openedAt}`}
            empty={empty}
          />
        )}
      </Loaded>
      {dialog}
    </>
  );
}
