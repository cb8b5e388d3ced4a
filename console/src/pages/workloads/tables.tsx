// Workloads, pods and events as tables.

import { Link } from 'wouter';
import type { EventRowFragment, PodRowFragment, WorkloadRowFragment } from '../../gql/graphql';
import { path } from '../../lib/text';
import { Badge, Chips } from '../../ui/Badge';
import type { Chosen } from '../../ui/PlacePicker';
import { Empty, ListWarnings, Loaded, type Source } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { When } from '../../ui/Time';
import { keyOf, useEvents, usePods, useWorkloads } from './lists';
import { PodStatus, Readiness } from './status';

export const objectHref = (
  cluster: string,
  kind: string,
  { namespace, name }: { namespace?: string | null; name: string },
) => path`/workloads/${cluster}/${namespace ?? ''}/${kind}/${name}`;

interface Row {
  namespace?: string | null;
  name: string;
  createdAt?: string | null;
}

const CREATED: Column<Row> = {
  name: 'Created',
  width: '7rem',
  text: (row) => row.createdAt,
  cell: (row) => <When at={row.createdAt} />,
};

interface Props<Shown> {
  label: string;
  place: Chosen;
  list: Source<Shown[]> & { isLive: boolean; warnings: string[] };
  columns: Column<Shown>[];
  arrange?: (rows: Shown[]) => Shown[];
}

function LiveTable<Shown extends Row>({ label, place, list, columns, arrange = (rows) => rows }: Props<Shown>) {
  const all = place.namespace
    ? columns
    : columns.toSpliced(1, 0, { name: 'Namespace', width: '9rem', text: (row) => row.namespace });
  return (
    <Loaded from={list}>
      {(rows) => (
        <div className="stack">
          <Table
            label={label}
            rows={arrange(rows)}
            columns={all}
            rowKey={keyOf}
            empty={<Empty title={`No ${label.toLowerCase()} here`} />}
          />
          <ListWarnings warnings={list.warnings} />
          {!list.isLive && <small>Refreshed every few seconds.</small>}
        </div>
      )}
    </Loaded>
  );
}

export function WorkloadTable({ place }: { place: Chosen }) {
  const columns: Column<WorkloadRowFragment>[] = [
    {
      name: 'Name',
      text: (row) => row.name,
      cell: (row) => <Link href={objectHref(place.cluster, row.kind, row)}>{row.name}</Link>,
    },
    { name: 'Kind', width: '8rem', text: (row) => row.kind },
    {
      name: 'Status',
      width: '9rem',
      text: (row) => row.ready - row.desired,
      cell: (row) => <Readiness workload={row} />,
    },
    { name: 'Images', text: (row) => row.images.join(' '), cell: (row) => <Chips items={row.images} most={2} /> },
    CREATED,
  ];
  return <LiveTable label="Workloads" place={place} list={useWorkloads(place)} columns={columns} />;
}

export function PodTable({ place, isShown }: { place: Chosen; isShown?: (pod: PodRowFragment) => boolean }) {
  const columns: Column<PodRowFragment>[] = [
    {
      name: 'Name',
      width: '30%',
      text: (row) => row.name,
      cell: (row) => <Link href={objectHref(place.cluster, 'Pod', row)}>{row.name}</Link>,
    },
    { name: 'Status', width: '12.5rem', text: (row) => row.status, cell: (row) => <PodStatus pod={row} /> },
    { name: 'Ready', text: (row) => `${row.readyContainers} of ${row.totalContainers}` },
    { name: 'Restarts', text: (row) => row.restarts },
    { name: 'Node', text: (row) => row.node },
    CREATED,
  ];
  return (
    <LiveTable
      label="Pods"
      place={place}
      list={usePods(place)}
      columns={columns}
      arrange={(rows) => (isShown ? rows.filter(isShown) : rows)}
    />
  );
}

const seen = (event: EventRowFragment) => event.lastSeen ?? event.createdAt ?? '';

const EVENTS: Column<EventRowFragment>[] = [
  { name: 'Last seen', width: '7rem', text: seen, cell: (row) => <When at={seen(row)} /> },
  {
    name: 'Reason',
    width: '10rem',
    text: (row) => row.reason,
    cell: (row) => <Badge tone={row.severity === 'Warning' ? 'warn' : 'plain'}>{row.reason}</Badge>,
  },
  { name: 'About', width: '19%', text: (row) => row.about },
  { name: 'Message', text: (row) => (row.count > 1 ? `${row.message} (${row.count} times)` : row.message) },
];

/** With `about`, only the events of those objects, each written as `Kind/name`. */
export function EventTable({ place, about }: { place: Chosen; about?: string[] }) {
  const arrange = (rows: EventRowFragment[]) =>
    rows
      .filter((row) => !about || about.includes(row.about))
      .sort((a, b) => (seen(a) < seen(b) ? 1 : seen(a) > seen(b) ? -1 : 0));
  return <LiveTable label="Events" place={place} list={useEvents(place)} columns={EVENTS} arrange={arrange} />;
}
