// What one principal is given and denied, rule by rule.

import { useState } from 'react';
import { graphql } from '../../gql';
import type { AccessQuery } from '../../gql/graphql';
import { count, roleName, shortName } from '../../lib/text';
import { Badge, Chips } from '../../ui/Badge';
import { Dialog } from '../../ui/Dialog';
import { Empty } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { TimeLeft } from '../../ui/Time';
import { Where } from './Where';

export const AccessOf = graphql(`
  query Access($principal: String) {
    access(principal: $principal) {
      principal
      locked
      teams
      allows {
        ...Held
      }
      denies {
        ...Held
      }
      requestable {
        ...Held
      }
    }
  }
  fragment Held on Holding {
    binding
    role
    rule
    through
    scope
    within
    expiresAt
    actions
  }
`);

type Access = AccessQuery['access'];
type Row = Access['allows'][number] & { effect: keyof typeof TONES; key: number };

const TONES = { Deny: 'bad', Allow: 'good', 'May ask': 'info' } as const;

function Actions({ row }: { row: Row }) {
  const [isOpen, setOpen] = useState(false);
  if (row.actions.length <= 3) return <Chips items={row.actions} />;
  return (
    <>
      <button type="button" className="link" onClick={() => setOpen(true)}>
        {count(row.actions.length, 'action')}
      </button>
      {isOpen && (
        <Dialog wide title={`${roleName(row.role)}, rule ${row.rule}`} onClose={() => setOpen(false)}>
          <Table
            label="Actions"
            rows={row.actions}
            columns={[{ name: 'Action', text: (name) => name, cell: (name) => <code>{name}</code> }]}
            rowKey={(name) => name}
            empty={null}
          />
        </Dialog>
      )}
    </>
  );
}

const COLUMNS: Column<Row>[] = [
  {
    name: 'Effect',
    width: '6rem',
    text: (row) => row.effect,
    cell: (row) => <Badge tone={TONES[row.effect]}>{row.effect}</Badge>,
  },
  {
    name: 'Role',
    text: (row) => roleName(row.role),
    cell: (row) => (
      <>
        {roleName(row.role)}
        <small>rule {row.rule}</small>
      </>
    ),
  },
  {
    name: 'Where',
    text: (row) => [row.scope, ...row.within].join(' '),
    cell: (row) => <Where scope={row.scope} within={row.within} />,
  },
  { name: 'Actions', width: '17%', text: (row) => row.actions.join(' '), cell: (row) => <Actions row={row} /> },
  {
    name: 'From',
    text: (row) => `${row.binding} ${row.through}`,
    cell: (row) => (
      <>
        {shortName(row.binding)}
        <small>through {row.through}</small>
      </>
    ),
  },
  {
    name: 'Ends',
    width: '8rem',
    text: (row) => row.expiresAt,
    cell: (row) => (row.expiresAt ? <TimeLeft until={row.expiresAt} /> : <span className="muted">No end</span>),
  },
];

export function Holdings({ access, withOffers }: { access: Access; withOffers?: boolean }) {
  const marked = (effect: Row['effect'], holdings: Access['allows']) =>
    holdings.map((holding) => ({ ...holding, effect }));
  const rows = [
    ...marked('Deny', access.denies),
    ...marked('Allow', access.allows),
    ...marked('May ask', withOffers ? access.requestable : []),
  ];
  return (
    <Table
      label="Holdings"
      rows={rows.map((row, key) => ({ ...row, key }))}
      columns={COLUMNS}
      rowKey={(row) => row.key}
      empty={<Empty title="No access yet">No binding names {access.principal} or one of their teams.</Empty>}
    />
  );
}
