import { useInfiniteQuery } from '@tanstack/react-query';
import { useMemo } from 'react';
import { pollEvery } from '../../api/cache';
import { request } from '../../api/client';
import { graphql } from '../../gql';
import type { CatalogueQuery } from '../../gql/graphql';
import { useAddress, useSettled } from '../../lib/hooks';
import { labelList } from '../../lib/text';
import { Chips } from '../../ui/Badge';
import { Button } from '../../ui/Button';
import { Input, Select } from '../../ui/fields';
import { Empty, Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { isToldByCheck, resultColumn } from './checks';
import { FailingCollectors, POLL_MS, useFailingCollectors } from './collectors';

export const Search = graphql(`
  query Catalogue($type: String!, $search: CatalogueSearch!, $after: String, $withData: Boolean! = false) {
    catalogue(type: $type, search: $search, first: 200, after: $after) {
      items {
        type
        id
        name
        namespace
        subtype
        agent
        tags
        labels
        data @include(if: $withData)
      }
      next
    }
  }
`);

export type Item = CatalogueQuery['catalogue']['items'][number];

const COLUMNS: Column<Item>[] = [
  {
    name: 'Name',
    text: (row) => `${row.name} ${row.id}`,
    cell: (row) => (
      <>
        {row.name}
        {row.id !== row.name && <small>{row.id}</small>}
      </>
    ),
  },
  { name: 'Type', text: (row) => row.subtype },
  { name: 'Namespace', text: (row) => row.namespace },
  {
    name: 'Tags',
    width: '28%',
    text: (row) => labelList(row.tags).join(' '),
    cell: (row) => <Chips items={labelList(row.tags)} most={4} />,
  },
  { name: 'Agent', text: (row) => row.agent },
];

export function Catalogue() {
  const [{ type = 'config', name = '', tags = '' }, update] = useAddress();
  const search = { name: `${useSettled(name, 300)}*`, tagSelector: useSettled(tags, 500) || null };
  const isChecks = type === 'check';
  const failing = useFailingCollectors(type);
  const query = useInfiniteQuery({
    queryKey: ['catalogue', type, search],
    initialPageParam: null as string | null,
    queryFn: async ({ pageParam, signal }) =>
      (await request(Search, { type, search, after: pageParam, withData: isChecks }, signal)).catalogue,
    getNextPageParam: ({ next }) => next,
    refetchInterval: pollEvery(isChecks && POLL_MS),
  });
  const pages = query.data?.pages;
  const data = useMemo(() => pages?.flatMap(({ items }) => items), [pages]);
  return (
    <div className="stack">
      <div className="fields compact">
        <Select
          label="Items"
          options={[
            ['config', 'Configs'],
            ['component', 'Components'],
            ['check', 'Checks'],
          ]}
          value={type}
          onChange={(value) => update({ type: value })}
        />
        <Input label="Name begins with" value={name} onChange={(value) => update({ name: value })} />
        <Input label="Tags" placeholder="env=prod" value={tags} onChange={(value) => update({ tags: value })} />
      </div>
      <FailingCollectors failing={failing.filter((one) => !isToldByCheck(one, data ?? []))} />
      <Loaded from={{ ...query, data }}>
        {(items) => (
          <Table
            label="Catalogue"
            rows={items}
            columns={isChecks ? COLUMNS.toSpliced(1, 0, resultColumn(failing)) : COLUMNS}
            rowKey={(row) => row.id}
            empty={<Empty title="No item matches" />}
          />
        )}
      </Loaded>
      {query.hasNextPage && (
        <div className="row">
          <Button busy={query.isFetchingNextPage} onClick={() => void query.fetchNextPage()}>
            Load more
          </Button>
        </div>
      )}
    </div>
  );
}
