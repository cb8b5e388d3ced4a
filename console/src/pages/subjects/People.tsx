import { Users } from 'lucide-react';
import { Link } from 'wouter';
import type { PeopleQuery } from '../../gql/graphql';
import { useAddress } from '../../lib/hooks';
import { withQuery } from '../../lib/text';
import { Chips } from '../../ui/Badge';
import { Select } from '../../ui/fields';
import { Empty, Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { When } from '../../ui/Time';
import { usePeople } from '../policy/data';
import { PersonStatus, STATUS_OPTIONS } from './status';

const COLUMNS: Column<PeopleQuery['people'][number]>[] = [
  {
    name: 'Person',
    width: '24%',
    text: (row) => row.id,
    cell: (row) => <Link href={withQuery('/subjects/holdings', { as: row.id })}>{row.id}</Link>,
  },
  {
    name: 'Status',
    text: (row) => `${row.status} ${row.statusReason}`,
    cell: (row) => (
      <>
        <PersonStatus status={row.status} />
        <small>{row.statusReason}</small>
      </>
    ),
  },
  {
    name: 'Provider',
    text: (row) => [row.provider, row.provisioned ? 'SCIM' : ''].join(' '),
    cell: (row) => (
      <>
        {row.provider ?? <span className="muted">None</span>}
        {row.provisioned && <small>Provisioned by SCIM</small>}
      </>
    ),
  },
  { name: 'Teams', text: (row) => row.teams.join(' '), cell: (row) => <Chips items={row.teams} most={3} canOpen /> },
  { name: 'Last seen', width: '7rem', text: (row) => row.lastSeenAt, cell: (row) => <When at={row.lastSeenAt} /> },
  {
    name: 'Last confirmed',
    width: '8.5rem',
    text: (row) => row.lastConfirmedAt,
    cell: (row) => <When at={row.lastConfirmedAt} />,
  },
];

export function People() {
  const [{ status = '' }, update] = useAddress();
  return (
    <div className="stack">
      <div className="fields compact">
        <Select
          label="Status"
          options={STATUS_OPTIONS}
          value={status}
          onChange={(value) => update({ status: value })}
        />
      </div>
      <Loaded from={usePeople()}>
        {({ people }) => (
          <>
            <Table
              label="People"
              rows={people.filter((person) => !status || person.status === status)}
              columns={COLUMNS}
              rowKey={(row) => row.id}
              empty={<Empty icon={Users} title={status ? 'Nobody here has this status' : 'No people to show'} />}
            />
            <p className="muted">
              These people have signed in, been given a token or been provisioned. “Locked” was done in Keelward.
              “Departed” means that their provider no longer vouches for them, whether or not they are also locked.
              “Last confirmed” is when it last did. “Pending” means that their teams cannot be known until they sign in.
            </p>
          </>
        )}
      </Loaded>
    </div>
  );
}
