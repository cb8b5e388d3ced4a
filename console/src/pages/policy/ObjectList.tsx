import { useMemo } from 'react';
import { Link } from 'wouter';
import { shortName } from '../../lib/text';
import { Badge, Chips } from '../../ui/Badge';
import { Empty, Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { specOf, useObjects, usePeople, useWarningsIfAllowed, type PolicyObject } from './data';
import { showTrait, statusOf, traitsOf } from './describe';
import { objectHref, referenceOf, type Kind } from './kinds';
import { MadeByLine } from './made';

const MOST_CHIPS = 3;

function useMappedColumn(): Column<PolicyObject> {
  const people = usePeople().data?.people;
  return useMemo(() => {
    const byTeam = new Map<string, string[]>();
    for (const { id, mappedTeams } of people ?? []) {
      for (const team of mappedTeams) {
        const members = byTeam.get(team) ?? [];
        members.push(id);
        byTeam.set(team, members);
      }
    }
    const members = (row: PolicyObject) => byTeam.get(row.name) ?? [];
    return {
      name: 'Mapped',
      text: (row) => members(row).join(' '),
      cell: (row) => <Chips items={members(row)} most={MOST_CHIPS} />,
    };
  }, [people]);
}

function Objects({ kind, extra }: { kind: Kind; extra?: Column<PolicyObject> }) {
  const objects = useObjects(kind.kind);
  const warned = new Set(useWarningsIfAllowed().data?.lint.map(({ object }) => object));
  const status = (row: PolicyObject) => statusOf(row, warned.has(`${row.kind} ${referenceOf(row)}`));
  const traits = traitsOf(kind.kind).filter(({ isDetail }) => !isDetail);
  const columns: Column<PolicyObject>[] = [
    {
      name: 'Name',
      width: '22%',
      text: referenceOf,
      cell: (row) => (
        <>
          <Link href={objectHref(row.kind, referenceOf(row))}>
            {row.builtIn ? row.name : shortName(referenceOf(row))}
          </Link>{' '}
          {row.builtIn && <Badge>built-in</Badge>}
          <MadeByLine madeBy={row.madeBy} />
        </>
      ),
    },
    ...traits.map((trait) => ({
      name: trait.name,
      width: trait.width,
      text: (row: PolicyObject) => trait.read(specOf(row))?.toString(),
      cell: (row: PolicyObject) => showTrait(trait, row, MOST_CHIPS),
    })),
    ...(extra ? [extra] : []),
    {
      name: 'Status',
      width: '8.5rem',
      text: (row) => status(row)[1],
      cell: (row) => <Badge tone={status(row)[0]}>{status(row)[1]}</Badge>,
    },
  ];
  const empty = (
    <Empty title={`No ${kind.title.toLowerCase()} yet`}>Make one here, or apply a file with keelward apply.</Empty>
  );
  return (
    <Loaded from={objects}>
      {(data) => <Table label={kind.title} rows={data.objects} columns={columns} rowKey={referenceOf} empty={empty} />}
    </Loaded>
  );
}

const Teams = ({ kind }: { kind: Kind }) => <Objects kind={kind} extra={useMappedColumn()} />;

export const ObjectList = ({ kind }: { kind: Kind }) =>
  kind.kind === 'Team' ? <Teams kind={kind} /> : <Objects kind={kind} />;
