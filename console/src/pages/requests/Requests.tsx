import { Link } from 'wouter';
import { useAddress } from '../../lib/hooks';
import { shortName } from '../../lib/text';
import { DialogHost } from '../../ui/DialogHost';
import { Page, Section } from '../../ui/Page';
import { Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { When } from '../../ui/Time';
import { isOpen, requestHref, useRequests, type AccessRequest } from './data';
import { ChangesDialog, ChangesLink } from './GrantChanges';
import { RequestCards, StateBadge } from './RequestCard';
import { RequestPage } from './RequestPage';
import { WaitingForYou } from './WaitingForYou';

const ENDED: Column<AccessRequest>[] = [
  { name: 'Requester', text: (row) => row.requester },
  {
    name: 'Access',
    text: (row) => shortName(row.policy),
    cell: (row) => <Link href={requestHref(row.id)}>{shortName(row.policy)}</Link>,
  },
  { name: 'Reason', text: (row) => row.reason },
  { name: 'State', width: '7rem', text: (row) => row.state, cell: (row) => <StateBadge state={row.state} /> },
  {
    name: 'Ended by',
    text: (row) => row.closedBy,
    cell: (row) => (
      <>
        {row.closedBy}
        <small>{row.closedReason}</small>
      </>
    ),
  },
  { name: 'Asked', width: '7rem', text: (row) => row.createdAt, cell: (row) => <When at={row.createdAt} /> },
  { name: 'Changes', width: '8rem', cell: (row) => <ChangesLink request={row} /> },
];

function Groups({ requests }: { requests: AccessRequest[] }) {
  const others = {
    'Waiting for others': requests.filter(({ state, canAnswer }) => state === 'Pending' && !canAnswer),
    'Active grants': requests.filter(({ state }) => state === 'Active'),
  };
  const ended = requests.filter((request) => !isOpen(request));
  return (
    <>
      <Section title="Waiting for you">
        <WaitingForYou requests={requests} />
      </Section>
      {Object.entries(others).map(
        ([title, group]) =>
          group.length > 0 && (
            <Section key={title} title={title}>
              <RequestCards requests={group} />
            </Section>
          ),
      )}
      {ended.length > 0 && (
        <Section title="Ended">
          <Table label="Ended requests" rows={ended} columns={ENDED} rowKey={(row) => row.id} empty={null} />
        </Section>
      )}
    </>
  );
}

function RequestList() {
  return (
    <Page title="Requests" lead="Access for a limited time. A request that nobody answers lapses after a day.">
      <Loaded from={useRequests()}>{({ accessRequests }) => <Groups requests={accessRequests} />}</Loaded>
    </Page>
  );
}

export function Requests() {
  const [{ id, changes }, update] = useAddress();
  return (
    <DialogHost key={id}>
      {id ? <RequestPage id={id} /> : <RequestList />}
      {changes && <ChangesDialog id={changes} onClose={() => update({ changes: '' })} />}
    </DialogHost>
  );
}
