// Every principal's rights at one moment, to be read here or exported.

import { useQuery } from '@tanstack/react-query';
import { Download } from 'lucide-react';
import { useDeferredValue, useMemo, useState } from 'react';
import { ASK_ONCE } from '../../api/cache';
import { request } from '../../api/client';
import { useIsRefused } from '../../api/decisions';
import { graphql } from '../../gql';
import type { AccessReviewQuery } from '../../gql/graphql';
import { download } from '../../lib/files';
import { count, roleName, shortName } from '../../lib/text';
import { Badge, Chips, type Tone } from '../../ui/Badge';
import { Button } from '../../ui/Button';
import { Input, Select } from '../../ui/fields';
import { Empty, Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { Day, FullTime } from '../../ui/Time';
import { PersonStatus, STATUS_OPTIONS } from '../subjects/status';
import { useFilters } from './filters';
import { TimeInput, UnreadableTime } from './TimeInput';
import { parseInstant } from './times';

// The file comes in the same answer as the rows, so what is exported is what was looked at.
const ReviewAt = graphql(`
  query AccessReview($at: DateTime) {
    accessReview(at: $at) {
      at
      revision
      usesKnownSince
      csv
      rows {
        principal
        status
        effect
        role
        rule
        actions
        scope
        clusters
        namespaces
        through
        teamSource
        binding
        limitedBy
        expiresAt
        lastUsedAt
      }
    }
  }
`);

type Review = AccessReviewQuery['accessReview'];
type Row = Review['rows'][number] & { key: number };

const EFFECTS = new Map<string, { label: string; tone: Tone }>([
  ['allow', { label: 'Allowed', tone: 'good' }],
  ['deny', { label: 'Denied', tone: 'bad' }],
  ['request', { label: 'May ask', tone: 'info' }],
  ['self-approve', { label: 'May self-approve', tone: 'warn' }],
  ['approve', { label: 'May approve', tone: 'info' }],
]);

const effectOf = ({ effect }: Row) => EFFECTS.get(effect) ?? { label: effect, tone: 'plain' as const };

const COLUMNS: Column<Row>[] = [
  {
    name: 'Principal',
    width: '19%',
    text: (row) => `${row.principal} ${row.status}`,
    cell: (row) => (
      <>
        {row.principal}{' '}
        {row.status === 'anyone' ? (
          <small>Stands for anyone it matches</small>
        ) : (
          row.status !== 'active' && <PersonStatus status={row.status} />
        )}
      </>
    ),
  },
  {
    name: 'Effect',
    width: '9.5rem',
    text: (row) => [effectOf(row).label, ...row.limitedBy].join(' '),
    cell: (row) => (
      <>
        <Badge tone={effectOf(row).tone}>{effectOf(row).label}</Badge>
        {row.effect !== 'deny' && ['pending', 'locked', 'departed'].includes(row.status) && (
          <small>Unusable while {row.status}</small>
        )}
        {row.limitedBy.length > 0 && <small>Limited by {row.limitedBy.map(shortName).join(', ')}</small>}
        {row.expiresAt && (
          <small>
            Until <Day at={row.expiresAt} />
          </small>
        )}
      </>
    ),
  },
  {
    name: 'Right',
    text: (row) => `${roleName(row.role)} ${row.rule} ${row.actions}`,
    cell: (row) => (
      <>
        {[roleName(row.role), row.rule].filter(Boolean).join(': ')}
        <small>{row.actions}</small>
      </>
    ),
  },
  {
    name: 'Where',
    width: '17%',
    text: (row) => [row.scope, ...row.clusters, row.namespaces].join(' '),
    cell: (row) => (
      <>
        <code>{row.scope}</code>
        {row.clusters.length > 0 && (
          <small>
            Clusters: <Chips items={row.clusters} most={3} canOpen />
          </small>
        )}
        {row.namespaces && <small>Namespaces: {row.namespaces}</small>}
      </>
    ),
  },
  {
    name: 'Through',
    width: '16%',
    text: (row) => `${shortName(row.binding)} ${row.through} ${row.teamSource}`,
    cell: (row) => (
      <>
        {shortName(row.binding)}
        <small>
          {row.through} {row.teamSource && `(${row.teamSource})`}
        </small>
      </>
    ),
  },
];

/** No use in the log is not "never", since the log goes back only so far. For some rows, no use is looked for. */
function LastUse({ row, knownSince }: { row: Row; knownSince: Review['usesKnownSince'] }) {
  if (row.lastUsedAt) return <Day at={row.lastUsedAt} />;
  if (row.effect === 'deny' || row.effect === 'approve' || row.status === 'anyone')
    return <span className="muted">Not counted</span>;
  if (!knownSince) return <span className="muted">Not known</span>;
  return (
    <span className="muted">
      Not since <Day at={knownSince} />
    </span>
  );
}

function Rights({ review }: { review: Review }) {
  const { at, revision, csv } = review;
  // Uses that are known only from a later time say nothing about the time that is reviewed.
  const usesKnownSince =
    review.usesKnownSince && Date.parse(review.usesKnownSince) <= Date.parse(at) ? review.usesKnownSince : null;
  const { values, bind } = useFilters();
  const { effect, status } = values;
  const principal = useDeferredValue(values.principal?.toLowerCase() ?? '');
  const all = useMemo(() => review.rows.map((row, key) => ({ ...row, key })), [review]);
  const rows = useMemo(
    () =>
      all
        .filter((row) => !effect || row.effect === effect)
        .filter((row) => !status || row.status === status)
        .filter((row) => row.principal.toLowerCase().includes(principal)),
    [all, principal, effect, status],
  );
  const columns = useMemo(() => {
    const lastUse: Column<Row> = {
      name: 'Last used',
      width: '7.5rem',
      text: (row) => row.lastUsedAt,
      cell: (row) => <LastUse row={row} knownSince={usesKnownSince} />,
    };
    return [...COLUMNS, lastUse];
  }, [usesKnownSince]);
  const fileName = `access-review-${new Date(at).toISOString().replace(/[-:]|\.\d+/g, '')}.csv`;

  return (
    <>
      <div className="card section-header wrap">
        <div>
          <p>
            <strong>
              {count(all.length, 'row')} as of <FullTime at={at} />
            </strong>
            , at revision {revision}
          </p>
          <p className="muted">
            {usesKnownSince ? (
              <>
                Uses are known since <FullTime at={usesKnownSince} />.
              </>
            ) : (
              'A right may have been used, and show no use.'
            )}{' '}
            The export has every row, whatever the filters hide.
          </p>
        </div>
        <Button icon={Download} onClick={() => download(fileName, csv)}>
          Export CSV
        </Button>
      </div>
      <div className="fields compact">
        <Input label="Principal contains" {...bind('principal')} />
        <Select
          label="Effect"
          options={[['', 'Any'], ...[...EFFECTS].map(([value, { label }]) => [value, label] as const)]}
          {...bind('effect')}
        />
        <Select label="Status" options={[...STATUS_OPTIONS, ['anyone', 'Stand-in']]} {...bind('status')} />
      </div>
      {rows.length < all.length && (
        <p className="muted">
          The filters leave {rows.length.toLocaleString('en')} of {count(all.length, 'row')}.{' '}
          {principal && 'A stand-in, such as * or a team, may give the same person more.'}
        </p>
      )}
      <Table
        label="Rights"
        rows={rows}
        columns={columns}
        rowKey={(row) => row.key}
        empty={<Empty title={all.length > 0 ? 'No row matches the filters' : 'The review has no rows'} />}
      />
    </>
  );
}

function TimeForm({ at, isBusy, onAsk }: { at: string; isBusy: boolean; onAsk: (at: string) => void }) {
  const [typed, setTyped] = useState(at);
  return (
    <form
      className="fields compact review-time"
      onSubmit={(event) => {
        event.preventDefault();
        onAsk(typed);
      }}
    >
      <TimeInput label="As it was at (empty for now)" edge="start" value={typed} onChange={setTyped} />
      <Button type="submit" busy={isBusy}>
        Review
      </Button>
    </form>
  );
}

export function AccessReview() {
  const { values, update } = useFilters();
  const { at = '' } = values;
  const instant = at && parseInstant(at, 'start');
  const isRefused = useIsRefused({ action: 'platform/access/review' });
  const review = useQuery({
    queryKey: ['accessReview', instant, isRefused],
    queryFn: async ({ signal }) => (await request(ReviewAt, { at: at ? instant : null }, signal)).accessReview,
    enabled: instant !== null,
    structuralSharing: false,
    ...ASK_ONCE,
  });
  const ask = (wanted: string) => (wanted === at && instant !== null ? void review.refetch() : update({ at: wanted }));
  return (
    <div className="stack">
      <TimeForm key={at} at={at} isBusy={review.isFetching} onAsk={ask} />
      {instant === null ? (
        <UnreadableTime text={at} />
      ) : (
        <Loaded from={review}>{(data) => <Rights review={data} />}</Loaded>
      )}
    </div>
  );
}
