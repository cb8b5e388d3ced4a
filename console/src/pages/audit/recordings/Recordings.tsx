// The list of recordings, which a search for text takes the place of.

import { useInfiniteQuery } from '@tanstack/react-query';
import { RotateCw, Search as SearchIcon, Video } from 'lucide-react';
import { useState } from 'react';
import { Link } from 'wouter';
import { request } from '../../../api/client';
import { graphql } from '../../../gql';
import type { RecordingFilter } from '../../../gql/graphql';
import { useSettled } from '../../../lib/hooks';
import { count, showControls } from '../../../lib/text';
import { Chips } from '../../../ui/Badge';
import { Button } from '../../../ui/Button';
import { Input } from '../../../ui/fields';
import { Empty, Loaded } from '../../../ui/states';
import { Table, type Column } from '../../../ui/Table';
import { FullTime } from '../../../ui/Time';
import { ClusterFilter } from '../ClusterFilter';
import { periodOf, useFilters } from '../filters';
import { TimeInput, UnreadableTime } from '../TimeInput';
import { recordingHref } from './links';
import { RecordingState, WHO_AND_WHERE, type Recording } from './recording';
import { Search } from './Search';

const Newest = graphql(`
  query Recordings($filter: RecordingFilter!, $before: String, $first: Int!) {
    recordings(filter: $filter, before: $before, first: $first) {
      ...RecordingFacts
    }
  }
`);

const PAGE = 100;

const COLUMNS: Column<{ recording: Recording }>[] = [
  {
    name: 'Started',
    width: '14rem',
    text: ({ recording }) => recording.startedAt,
    cell: ({ recording: { id, startedAt } }) => (
      <Link href={recordingHref(id)}>
        <FullTime at={startedAt} />
      </Link>
    ),
  },
  ...WHO_AND_WHERE,
  {
    name: 'Command',
    text: ({ recording }) => [recording.kind, ...recording.command].join(' '),
    cell: ({ recording: { kind, command } }) =>
      command.length > 0 ? <Chips items={command.map(showControls)} most={6} /> : kind,
  },
  {
    name: 'State',
    width: '8rem',
    text: ({ recording }) => recording.state,
    cell: ({ recording: { state, exitStatus } }) => (
      <>
        <RecordingState state={state} />
        {typeof exitStatus === 'number' && <small>Exit status {exitStatus}</small>}
      </>
    ),
  },
];

function List({ filter }: { filter: RecordingFilter }) {
  const query = useInfiniteQuery({
    queryKey: ['recordings', filter],
    initialPageParam: null as string | null,
    queryFn: async ({ pageParam, signal }) =>
      (await request(Newest, { filter, before: pageParam, first: PAGE }, signal)).recordings,
    getNextPageParam: (page) => (page.length === PAGE ? page.at(-1)?.id : null),
    select: ({ pages }) => pages.flat().map((recording) => ({ recording })),
    // A shell that opens or ends makes no revision, so a remembered list would not be told of it.
    gcTime: 0,
  });
  const empty = (
    <Empty icon={Video} title="No recording matches">
      A shell is recorded only where a RecordingPolicy applies. The log lists the others too.
    </Empty>
  );
  return (
    <Loaded from={query}>
      {(rows) => (
        <>
          <Table label="Recordings" rows={rows} columns={COLUMNS} rowKey={(row) => row.recording.id} empty={empty} />
          <div className="row">
            <Button icon={RotateCw} busy={query.isRefetching} onClick={() => void query.refetch()}>
              Refresh
            </Button>
            {query.hasNextPage && (
              <>
                <Button busy={query.isFetchingNextPage} onClick={() => void query.fetchNextPage()}>
                  Load older recordings
                </Button>
                <span className="muted">These are the newest {count(rows.length, 'recording')}.</span>
              </>
            )}
          </div>
        </>
      )}
    </Loaded>
  );
}

/** A search reads every recording, so it waits to be asked for and does not follow the typing. */
function SearchForm({ text, onSearch }: { text: string; onSearch: (text: string) => void }) {
  const [typed, setTyped] = useState(text);
  return (
    <form
      role="search"
      className="fields with-button"
      onSubmit={(event) => {
        event.preventDefault();
        onSearch(typed.trim());
      }}
    >
      <Input label="Text in the recording" value={typed} onChange={setTyped} />
      <Button type="submit" icon={SearchIcon}>
        Search
      </Button>
      {text && <Button onClick={() => onSearch('')}>Clear search</Button>}
    </form>
  );
}

export function Recordings() {
  const { values, update, bind } = useFilters();
  const [searches, setSearches] = useState(0);
  const { principal, cluster, namespace, pod, text = '' } = values;
  const wanted = JSON.stringify({ principal, cluster, namespace, pod, ...periodOf(values) });
  const settled = useSettled(wanted, 300);
  const { unreadable, ...filter } = JSON.parse(settled) as RecordingFilter & { unreadable?: string };
  const search = (typed: string) => (typed === text ? setSearches(searches + 1) : update({ text: typed }));
  return (
    <div className="stack">
      <div className="fields audit-filters">
        <Input label="Principal" placeholder="Anyone" {...bind('principal')} />
        <ClusterFilter {...bind('cluster')} />
        <Input label="Namespace" {...bind('namespace')} />
        <Input label="Pod" {...bind('pod')} />
        <TimeInput label="From" edge="start" {...bind('since')} />
        <TimeInput label="To" edge="end" {...bind('until')} />
      </div>
      <SearchForm key={text} text={text} onSearch={search} />
      {unreadable && <UnreadableTime text={unreadable} />}
      {!unreadable && text && (
        <Search key={JSON.stringify([text, settled, searches])} text={text} filter={filter} attempt={searches} />
      )}
      {!unreadable && !text && <List filter={filter} />}
    </div>
  );
}
