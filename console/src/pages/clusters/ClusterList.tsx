import { Plus, Server } from 'lucide-react';
import { Link } from 'wouter';
import { useGraph } from '../../api/cache';
import { anyOf, inCluster, useDecisions } from '../../api/decisions';
import { graphql } from '../../gql';
import type { ClustersQuery } from '../../gql/graphql';
import { count, labelList, path } from '../../lib/text';
import { Chips } from '../../ui/Badge';
import { Guarded } from '../../ui/Button';
import { Command } from '../../ui/Code';
import { useDialog } from '../../ui/Dialog';
import { Page } from '../../ui/Page';
import { Empty, Loaded, Notice } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { When } from '../../ui/Time';
import { AddDialog } from './AddDialog';
import { ApplyDialog } from './ApplyDialog';
import { RaiseDialog } from './RaiseDialog';
import { EnrolmentExpiry, routeName } from './route';
import { StateBadge, WATCHFUL } from './state';

const Clusters = graphql(`
  query Clusters {
    clusters {
      name
      route
      labels
      status {
        state
        lastSync
        objects
        missingRules
        proxy
        agents {
          connectedAt
        }
        enrolmentExpires
        enrolmentBlocked
      }
      gatewayOnly {
        binding
      }
    }
  }
`);

type Row = ClustersQuery['clusters'][number];

function RouteCell({ row: { route, status } }: { row: Row }) {
  return (
    <>
      {routeName(route, status?.proxy)}
      {route === 'Agent' && status && <small className="muted">{status.agents.length || 'None'} connected</small>}
      {status?.enrolmentExpires && (
        <small className="muted">
          Enrolment {status.enrolmentBlocked ? 'blocked' : <EnrolmentExpiry at={status.enrolmentExpires} />}
        </small>
      )}
    </>
  );
}

const COLUMNS: Column<Row>[] = [
  { name: 'Name', text: (row) => row.name, cell: (row) => <Link href={path`/clusters/${row.name}`}>{row.name}</Link> },
  {
    name: 'State',
    width: '11rem',
    text: (row) => row.status?.state,
    cell: (row) =>
      row.status ? <StateBadge state={row.status.state} /> : <span className="muted">Not shown to you</span>,
  },
  {
    name: 'Route',
    width: '12rem',
    text: (row) => routeName(row.route, row.status?.proxy),
    cell: (row) => <RouteCell row={row} />,
  },
  {
    name: 'Labels',
    text: (row) => labelList(row.labels).join(' '),
    cell: (row) => <Chips items={labelList(row.labels)} most={4} />,
  },
  { name: 'Last sync', text: (row) => row.status?.lastSync, cell: (row) => <When at={row.status?.lastSync} /> },
  { name: 'RBAC objects', text: (row) => row.status?.objects },
  { name: 'Gateway-only', text: (row) => row.gatewayOnly?.length },
];

export function ClusterList() {
  const [dialog, open] = useDialog();
  const list = useGraph(Clusters, {}, WATCHFUL);
  const may = useDecisions({
    add: { action: 'create', resource: { type: 'cluster' } },
    apply: { action: 'rbac/projector/apply' },
  });
  const direct = list.data?.clusters.filter(({ route }) => route === 'Direct').map(({ name }) => name) ?? [];
  const withAgents = list.data?.clusters.filter(({ route }) => route === 'Agent').map(({ name }) => name) ?? [];
  const needy = list.data?.clusters.filter(({ status }) => status?.state === 'NeedsClusterAdmin').length ?? 0;
  const low = list.data?.clusters.filter(({ status }) => status?.missingRules.length).map(({ name }) => name) ?? [];
  const mayRaise = useDecisions(
    Object.fromEntries(low.map((cluster) => [cluster, inCluster('k8s/cluster/administer', { cluster })])),
  );
  const empty = (
    <Empty icon={Server} title="No clusters yet">
      <p>Add one from your own machine, and your admin credential never leaves it.</p>
      <Command>keelward cluster add NAME --kubeconfig FILE</Command>
    </Empty>
  );
  return (
    <Page
      title="Clusters"
      lead="Keelward writes the policy into each cluster’s own RBAC, and repairs what drifts."
      actions={
        <>
          {low.length > 0 && (
            <Guarded
              decision={anyOf(...low.map((name) => mayRaise[name]))}
              onClick={() => open((close) => <RaiseDialog clusters={low} onClose={close} />)}
            >
              Raise the ceilings
            </Guarded>
          )}
          {direct.length > 0 && (
            <Guarded
              decision={may.apply}
              onClick={() => open((close) => <ApplyDialog clusters={direct} withAgents={withAgents} onClose={close} />)}
            >
              Apply to all clusters
            </Guarded>
          )}
          <Guarded
            decision={may.add}
            tone="primary"
            icon={Plus}
            onClick={() => open((close) => <AddDialog onClose={close} />)}
          >
            Add cluster
          </Guarded>
        </>
      }
    >
      {needy > 0 && (
        <Notice tone="warn">A cluster admin must renew the installation in {count(needy, 'cluster')}.</Notice>
      )}
      <Loaded from={list}>
        {({ clusters }) => (
          <Table label="Clusters" rows={clusters} columns={COLUMNS} rowKey={(row) => row.name} empty={empty} />
        )}
      </Loaded>
      {dialog}
    </Page>
  );
}
