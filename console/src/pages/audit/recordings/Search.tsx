// A search through recordings, the newest first. The server does a part of it for each call.

import { useInfiniteQuery } from '@tanstack/react-query';
import { SearchX } from 'lucide-react';
import { useEffect, useState } from 'react';
import { Link } from 'wouter';
import { ASK_ONCE } from '../../../api/cache';
import { request } from '../../../api/client';
import { useIsRefused } from '../../../api/decisions';
import { graphql } from '../../../gql';
import type { RecordingFilter, SearchRecordingsQuery } from '../../../gql/graphql';
import { clockTime, count, showControls } from '../../../lib/text';
import { Button } from '../../../ui/Button';
import { Empty, Loaded, Notice } from '../../../ui/states';
import { Table, type Column } from '../../../ui/Table';
import { FullTime } from '../../../ui/Time';
import { recordingHref } from './links';
import { RecordingState, WHO_AND_WHERE } from './recording';

const SearchPart = graphql(`
  query SearchRecordings($text: String!, $filter: RecordingFilter!, $before: String) {
    searchRecordings(text: $text, filter: $filter, before: $before) {
      matches {
        recording {
          ...RecordingFacts
        }
        seconds
        line
        count
      }
      faults
      withTransfers
      next
    }
  }
`);

type Match = SearchRecordingsQuery['searchRecordings']['matches'][number];

/** The search pauses each time that it has found this many more. */
const MATCHES_AT_ONCE = 200;

const COLUMNS: Column<Match & { key: number }>[] = [
  {
    name: 'Line',
    text: (row) => row.line,
    cell: (row) => (
      <>
        <Link href={recordingHref(row.recording.id, row.seconds)}>
          <code className="recorded-text">{showControls(row.line)}</code>
        </Link>
        <small>
          Begins at {clockTime(row.seconds)}
          {row.count > 1 && `, the first of ${row.count.toLocaleString('en')} such lines in this recording`}
        </small>
      </>
    ),
  },
  ...WHO_AND_WHERE,
  {
    name: 'Started',
    width: '14rem',
    text: ({ recording }) => recording.startedAt,
    cell: ({ recording: { startedAt, state } }) => (
      <>
        <FullTime at={startedAt} /> {state !== 'complete' && <RecordingState state={state} />}
      </>
    ),
  },
];

/** A new `attempt` makes the same search again. */
export function Search({ text, filter, attempt }: { text: string; filter: RecordingFilter; attempt: number }) {
  const isRefused = useIsRefused({ action: 'platform/recording/read' });
  const query = useInfiniteQuery({
    queryKey: ['searchRecordings', text, filter, attempt, isRefused],
    initialPageParam: null as string | null,
    queryFn: async ({ pageParam, signal }) =>
      (await request(SearchPart, { text, filter, before: pageParam }, signal)).searchRecordings,
    getNextPageParam: (page) => page.next,
    ...ASK_ONCE,
  });
  const { data, hasNextPage, isFetching, isError, fetchNextPage } = query;
  const matches = data?.pages.flatMap((page) => page.matches).map((match, key) => ({ ...match, key })) ?? [];
  const faults = data?.pages.flatMap((page) => page.faults) ?? [];

  const withTransfers = data?.pages.reduce((sum, page) => sum + page.withTransfers, 0) ?? 0;

  const [pauseAt, setPauseAt] = useState(MATCHES_AT_ONCE);
  const goesOn = hasNextPage && !isError && matches.length < pauseAt;
  useEffect(() => {
    if (goesOn && !isFetching) void fetchNextPage();
  }, [goesOn, isFetching, data, fetchNextPage]);
  const resume = () => {
    setPauseAt(matches.length + MATCHES_AT_ONCE);
    void fetchNextPage({ cancelRefetch: false });
  };

  const found = count(matches.length, 'matching recording');
  const nothing = (
    <Empty icon={SearchX} title={faults.length > 0 ? 'No match in those that could be searched' : 'No match'}>
      Binary transfers are not searched, nor is typing that a terminal did not show.
    </Empty>
  );
  return (
    <Loaded from={query}>
      {() => (
        <>
          <div className="row">
            <p role="status">
              {!hasNextPage && `${found}. The search has finished.`}
              {goesOn && `${found} so far. Searching older recordings…`}
              {hasNextPage && !goesOn && `${found} so far. Older recordings have not been searched.`}
            </p>
            {hasNextPage && (
              <Button onClick={goesOn ? () => setPauseAt(0) : resume}>{goesOn ? 'Stop' : 'Search older'}</Button>
            )}
          </div>
          {withTransfers > 0 && (
            <p className="muted">
              Binary transfers cannot be searched. They are in {count(withTransfers, 'recording')} of those that were.
            </p>
          )}
          {faults.length > 0 && (
            <Notice tone="bad">
              <strong>Some recordings could not be searched.</strong>
              <p>{faults.join('\n')}</p>
            </Notice>
          )}
          <Table
            label="Matches"
            rows={matches}
            columns={COLUMNS}
            rowKey={(row) => row.key}
            empty={!hasNextPage && nothing}
          />
        </>
      )}
    </Loaded>
  );
}
