// Every team: those with a Team object, and those that only a provider fills.

import { Link } from 'wouter';
import { Badge, Chips } from '../../ui/Badge';
import { Empty, ListWarnings, Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { useObjects, type PolicyObject } from './data';
import { objectHref } from './kinds';
import { useMappedTeams } from './mappedTeams';
import { MOST_CHIPS, useObjectColumns } from './ObjectList';

interface Row {
  name: string;
  object?: PolicyObject;
}

/** What stands in the columns of a Team object for a team that has none. */
function withoutObject(column: string, name: string) {
  if (column === 'Name') return { text: name, cell: <Link href={objectHref('Team', name)}>{name}</Link> };
  if (column === 'Status') return { text: 'Mapped only', cell: <Badge tone="info">Mapped only</Badge> };
  return { text: '', cell: null };
}

function forAnyTeam({ name, width, text, cell }: Column<PolicyObject>): Column<Row> {
  return {
    name,
    width,
    text: (row) => (row.object ? text?.(row.object) : withoutObject(name, row.name).text),
    cell: (row) => (row.object ? cell?.(row.object) : withoutObject(name, row.name).cell),
  };
}

export function TeamList() {
  const { byName, knowsMembers, gaps } = useMappedTeams();
  const members = (row: Row) => byName.get(row.name)?.members ?? [];
  const mapped: Column<Row> = {
    name: 'Mapped',
    text: (row) => members(row).join(' '),
    cell: (row) => {
      if (!knowsMembers) return <span className="muted">Not known</span>;
      const team = byName.get(row.name);
      if (!team) return null;
      const providers = [...team.providers];
      return (
        <>
          {team.members.length > 0 ? <Chips items={team.members} most={MOST_CHIPS} /> : 'Nobody yet'}
          {providers.length > 0 && <small>By {providers.join(', ')}</small>}
        </>
      );
    },
  };
  const columns = useObjectColumns('Team').map(forAnyTeam).toSpliced(-1, 0, mapped);
  const rowsOf = (objects: PolicyObject[]) => {
    const rows = new Map<string, Row>([...byName.keys()].map((name) => [name, { name }]));
    for (const object of objects) rows.set(object.name, { name: object.name, object });
    return [...rows.values()].sort((one, other) => one.name.localeCompare(other.name, 'en'));
  };
  const empty = <Empty title="No teams yet">Make one here, or apply a file with keelward apply.</Empty>;
  return (
    <Loaded from={useObjects('Team')}>
      {({ objects }) => (
        <>
          <ListWarnings warnings={gaps} />
          <Table label="Teams" rows={rowsOf(objects)} columns={columns} rowKey={(row) => row.name} empty={empty} />
        </>
      )}
    </Loaded>
  );
}
