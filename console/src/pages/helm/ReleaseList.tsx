import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { Package, Plus } from 'lucide-react';
import { Link } from 'wouter';
import { request } from '../../api/client';
import { useClusterNames } from '../../api/places';
import { graphql } from '../../gql';
import type { ReleaseRowFragment } from '../../gql/graphql';
import { useAddress } from '../../lib/hooks';
import { Button } from '../../ui/Button';
import { useDialog } from '../../ui/Dialog';
import { Page, Tabs } from '../../ui/Page';
import { PlacePicker, type Chosen } from '../../ui/PlacePicker';
import { Empty, ListWarnings, Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { InstallDialog } from './InstallDialog';
import { UnfinishedJobs, useJobs } from './jobs';
import { LEAD, releaseHref, REVISION_COLUMNS, TABS } from './release';

const Releases = graphql(`
  query HelmReleases($cluster: String!, $namespace: String) {
    helmReleaseList(cluster: $cluster, namespace: $namespace) {
      items {
        ...ReleaseRow
      }
      warnings
    }
  }
`);

function ReleaseTable({ place }: { place: Chosen }) {
  const jobs = useJobs(place);
  // The releases are read after the jobs, and again at each step of one, so no job ends without its result showing.
  const releases = useQuery({
    queryKey: ['helmReleases', place, jobs.data?.map(({ id, state }) => [id, state])],
    queryFn: ({ signal }) => request(Releases, place, signal),
    enabled: jobs.isFetched,
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const columns: Column<ReleaseRowFragment>[] = [
    {
      name: 'Name',
      text: (row) => row.name,
      cell: (row) => <Link href={releaseHref({ ...row, cluster: place.cluster })}>{row.name}</Link>,
    },
    { name: 'Namespace', text: (row) => row.namespace },
    ...REVISION_COLUMNS,
  ];
  const empty = (
    <Empty icon={Package} title="No releases here">
      Install a chart from a repository, or upload a packaged one.
    </Empty>
  );
  return (
    <>
      <Loaded from={releases}>
        {({ helmReleaseList: { items, warnings } }) => (
          <div className="stack">
            <Table
              label="Releases"
              rows={items}
              columns={columns}
              rowKey={(row) => `${row.namespace}/${row.name}`}
              empty={empty}
            />
            <ListWarnings warnings={warnings} />
          </div>
        )}
      </Loaded>
      <UnfinishedJobs jobs={jobs} />
    </>
  );
}

export function ReleaseList() {
  const [dialog, open] = useDialog();
  const { names } = useClusterNames();
  const [{ cluster = names[0], namespace = '' }] = useAddress();
  const install = cluster && (
    <Button
      tone="primary"
      icon={Plus}
      onClick={() => open((close) => <InstallDialog cluster={cluster} namespace={namespace} onClose={close} />)}
    >
      Install a chart
    </Button>
  );
  return (
    <Page title="Helm" lead={LEAD} actions={install}>
      <Tabs label="Helm" tabs={TABS} />
      <PlacePicker>{(place) => <ReleaseTable key={JSON.stringify(place)} place={place} />}</PlacePicker>
      {dialog}
    </Page>
  );
}
