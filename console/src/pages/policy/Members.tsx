// A Team's members: those written in it, and those whom a provider's claims put there.

import { Link } from 'wouter';
import { withQuery } from '../../lib/text';
import { Badge } from '../../ui/Badge';
import { Section } from '../../ui/Page';
import { Empty, Notice } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { PersonStatus } from '../subjects/status';
import { usePeopleIfAllowed } from './data';

interface Member {
  id: string;
  byHand: boolean;
  mappedBy?: string | null;
  status?: string;
}

const COLUMNS: Column<Member>[] = [
  {
    name: 'Member',
    text: (row) => row.id,
    cell: (row) => (
      <>
        <Link href={withQuery('/subjects/holdings', { as: row.id })}>{row.id}</Link>{' '}
        {row.status && row.status !== 'active' && <PersonStatus status={row.status} />}
      </>
    ),
  },
  {
    name: 'Source',
    text: (row) => (row.mappedBy ? `mapped by ${row.mappedBy}` : 'added by hand'),
    cell: (row) => (
      <>
        {row.byHand && <Badge>Added by hand</Badge>}{' '}
        {row.mappedBy && <Badge tone="info">Mapped by {row.mappedBy}</Badge>}
      </>
    ),
  },
];

export function Members({ team, byHand }: { team: string; byHand: string[] }) {
  const people = usePeopleIfAllowed();
  const members = new Map<string, Member>(byHand.map((id) => [id, { id, byHand: true }]));
  for (const { id, provider, mappedTeams, status } of people.items ?? []) {
    const isListed = members.has(id);
    const isMapped = mappedTeams.includes(team);
    if (isListed || isMapped) members.set(id, { id, byHand: isListed, status, mappedBy: isMapped ? provider : null });
  }
  return (
    <Section title="Members" lead="A mapped member is added and removed at the identity provider.">
      {people.whyNot && <Notice tone="warn">Mapped members are not shown: {people.whyNot}</Notice>}
      <Table
        label="Members"
        rows={[...members.values()]}
        columns={COLUMNS}
        rowKey={(row) => row.id}
        empty={<Empty title={people.items ? 'No known members' : 'No members added by hand'} />}
      />
    </Section>
  );
}
