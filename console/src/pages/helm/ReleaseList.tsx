import { Package, Plus } from 'lucide-react';
import { Link } from 'wouter';
import { useGraph } from '../../api/cache';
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
import { ChartDialog } from './ChartDialog';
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
    <Loaded from={useGraph(Releases, place)}>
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
      onClick={() =>
        open((close) => <ChartDialog verb="install" release={{ cluster, namespace, name: '' }} onClose={close} />)
      }
    >
      Install a chart
    </Button>
  );
  return (
    <Page title="Helm" lead={LEAD} actions={install}>
      <Tabs label="Helm" tabs={TABS} />
      <PlacePicker>{(place) => <ReleaseTable place={place} />}</PlacePicker>
      {dialog}
    </Page>
  );
}
