import { Link } from 'wouter';
import { shortName } from '../../lib/text';
import { Badge } from '../../ui/Badge';
import { Empty, Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { specOf, useObjects, useWarningsIfAllowed, type PolicyObject } from './data';
import { showTrait, statusOf, traitsOf } from './describe';
import { keyOf, objectHref, referenceOf, type Kind } from './kinds';
import { MadeByLine } from './made';

export const MOST_CHIPS = 3;

/** The columns for objects of a kind: the name first, and the status last. */
export function useObjectColumns(kind: string): Column<PolicyObject>[] {
  const warned = new Set(useWarningsIfAllowed().data?.lint.map(({ object }) => object));
  const status = (row: PolicyObject) => statusOf(row, warned.has(keyOf(row)));
  const traits = traitsOf(kind).filter(({ isDetail }) => !isDetail);
  return [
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
      text: (row: PolicyObject) => trait.read(specOf(row), row)?.toString(),
      cell: (row: PolicyObject) => showTrait(trait, row, MOST_CHIPS),
    })),
    {
      name: 'Status',
      width: '8.5rem',
      text: (row) => status(row)[1],
      cell: (row) => <Badge tone={status(row)[0]}>{status(row)[1]}</Badge>,
    },
  ];
}

export function ObjectList({ kind }: { kind: Kind }) {
  const objects = useObjects(kind.kind);
  const columns = useObjectColumns(kind.kind);
  const empty = (
    <Empty title={`No ${kind.title.toLowerCase()} yet`}>Make one here, or apply a file with keelward apply.</Empty>
  );
  return (
    <Loaded from={objects}>
      {(data) => <Table label={kind.title} rows={data.objects} columns={columns} rowKey={referenceOf} empty={empty} />}
    </Loaded>
  );
}
