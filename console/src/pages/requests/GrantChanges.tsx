// What was changed under a grant, and what of that could go on working after it.

import { RefreshCw } from 'lucide-react';
import { Link } from 'wouter';
import { useGraph } from '../../api/cache';
import { useDecisions } from '../../api/decisions';
import { graphql } from '../../gql';
import type { ChangeResult, GrantUseQuery, Remnant } from '../../gql/graphql';
import { useAddress } from '../../lib/hooks';
import { count, shortName, withQuery } from '../../lib/text';
import { Badge, Chips } from '../../ui/Badge';
import { Button, Guarded } from '../../ui/Button';
import { Dialog } from '../../ui/Dialog';
import { Empty, Loaded, Notice } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { exactTime } from '../../ui/Time';
import type { AccessRequest } from './data';

const UseOfGrant = graphql(`
  query GrantUse($id: String!) {
    grantUse(id: $id) {
      request {
        requester
        policy
        state
        endsAt
      }
      incomplete
      changes {
        time
        cluster
        namespace
        verb
        resource
        name
        command
        result
        outlives
        tokenExpires
      }
    }
  }
`);

type GrantUse = GrantUseQuery['grantUse'];
type Change = GrantUse['changes'][number];

const RESULTS: Record<ChangeResult, string> = { Done: 'Done', DryRun: 'Dry run', Unknown: 'Unknown' };

const OUTLIVES = 'Could outlive it';

const REMNANTS: Record<Remnant, string> = {
  Binding: 'A role, binding or other rule of access',
  Token: 'A token or certificate',
  Workload: 'A workload or process',
  Admission: 'A webhook or admission policy',
};

const placeOf = ({ cluster, namespace }: Change) => [cluster ?? 'Keelward', namespace].filter(Boolean).join(' / ');
const summaryOf = ({ verb, resource, name }: Change) => [verb, resource, name].filter(Boolean).join(' ');

function remnantOf({ outlives, tokenExpires }: Change) {
  // With its year, since a token can last for several.
  if (tokenExpires) return `A token, valid until ${new Date(tokenExpires).toLocaleString()}`;
  return outlives && REMNANTS[outlives];
}

const COLUMNS: Column<Change & { key: number }>[] = [
  {
    name: 'Change',
    text: (row) => [summaryOf(row), ...row.command, placeOf(row)].join(' '),
    cell: (row) => (
      <>
        {summaryOf(row)} <Chips items={row.command} most={8} canOpen />
        <small>in {placeOf(row)}</small>
      </>
    ),
  },
  {
    name: 'After the grant',
    width: '26%',
    text: (row) => [row.outlives && OUTLIVES, remnantOf(row)].join(' '),
    cell: (row) => (
      <>
        {row.outlives && <Badge tone="warn">{OUTLIVES}</Badge>}
        <small>{remnantOf(row)}</small>
      </>
    ),
  },
  {
    name: 'Result',
    width: '16%',
    text: (row) => RESULTS[row.result],
    cell: (row) => (
      <>
        {RESULTS[row.result]}
        {row.result === 'Unknown' && <small>It may have been done</small>}
      </>
    ),
  },
  {
    name: 'Time',
    width: '21%',
    text: (row) => row.time,
    cell: (row) => <time dateTime={row.time}>{exactTime(row.time)}</time>,
  },
];

function Tally({ changes }: { changes: Change[] }) {
  const marked = changes.filter(({ outlives }) => outlives).length;
  const listed = count(changes.length, 'listed change');
  if (marked === 0) return <p>Of {listed}, none is marked as able to outlive the grant.</p>;
  return (
    <Notice tone="warn">
      <strong>
        {marked.toLocaleString('en')} of {listed} could outlive the grant.
      </strong>{' '}
      Whether a marked thing still exists is not checked.
    </Notice>
  );
}

function Changes({ grantUse: { request, changes, incomplete }, isStale }: { grantUse: GrantUse; isStale: boolean }) {
  if (!request.endsAt) return <Empty title="This request has not been granted" />;
  const isWhole = !incomplete && !isStale;
  return (
    <>
      <p className="muted">
        {shortName(request.policy)} for {request.requester}.{' '}
        {request.state === 'Active' && 'The grant is still active, so more may follow.'}
      </p>
      {incomplete && (
        <Notice tone="bad">
          <strong>This list is incomplete:</strong> {incomplete}.
        </Notice>
      )}
      {changes.length > 0 && <Tally changes={changes} />}
      <p>What was done by direct sign-in to a cluster, or inside a shell that was not recorded, is not known.</p>
      <Table
        label="Changes"
        rows={changes.map((change, key) => ({ ...change, key }))}
        columns={COLUMNS}
        rowKey={(row) => row.key}
        empty={<Empty title={isWhole ? 'Nothing was changed through Keelward' : 'What was changed is not known'} />}
      />
    </>
  );
}

export function ChangesDialog({ id, onClose }: { id: string; onClose: () => void }) {
  // A change in a cluster makes no revision, so a remembered list could be short with nothing to announce it.
  const answer = useGraph(UseOfGrant, { id }, { gcTime: 0 });
  const { readLog } = useDecisions({ readLog: { action: 'platform/audit/read' } });
  return (
    <Dialog wide title="Changes under this grant" onClose={onClose}>
      <Loaded from={answer}>
        {({ grantUse }) => (
          <>
            <Changes grantUse={grantUse} isStale={answer.isError} />
            <div className="row end">
              {readLog?.allowed ? (
                <Link className="button" href={withQuery('/audit', { accessRequest: id })}>
                  Audit records and recordings
                </Link>
              ) : (
                <Guarded decision={readLog}>Audit records and recordings</Guarded>
              )}
              <Button icon={RefreshCw} busy={answer.isFetching} onClick={() => void answer.refetch()}>
                Refresh
              </Button>
            </div>
          </>
        )}
      </Loaded>
    </Dialog>
  );
}

/** The address holds the dialog, so that it stays open when the grant ends and its card goes. */
export function ChangesLink({ request, className }: { request: AccessRequest; className?: string }) {
  const [{ id }] = useAddress();
  return (
    request.endsAt && (
      <Link className={className} href={withQuery('/requests', { id, changes: request.id })}>
        See changes
      </Link>
    )
  );
}
