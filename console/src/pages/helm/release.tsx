// What the Helm pages share.

import { allOf, inCluster, useDecisions, type Place } from '../../api/decisions';
import { graphql } from '../../gql';
import type { ReleaseRowFragment } from '../../gql/graphql';
import { path, sentence } from '../../lib/text';
import { Badge, type Tone } from '../../ui/Badge';
import type { Column } from '../../ui/Table';
import { When } from '../../ui/Time';

graphql(`
  fragment ReleaseRow on HelmRelease {
    name
    namespace
    revision
    status
    chart
    chartVersion
    appVersion
    updated
  }
`);

export interface Release {
  cluster: string;
  namespace: string;
  name: string;
}

export const TABS = { Releases: '/helm', Repositories: '/helm/repositories' };
export const LEAD = 'Helm runs as you, through the gateway, so a chart can do no more than you can.';

export const releaseHref = ({ cluster, namespace, name }: Release) => path`/helm/${cluster}/${namespace}/${name}`;

const TONES: Record<string, Tone | undefined> = {
  deployed: 'good',
  failed: 'bad',
  interrupted: 'bad',
  superseded: 'plain',
  uninstalled: 'plain',
};

export const StatusBadge = ({ status }: { status: string }) => (
  <Badge tone={TONES[status] ?? 'warn'}>{sentence(status)}</Badge>
);

export const REVISION_COLUMNS: Column<ReleaseRowFragment>[] = [
  { name: 'Revision', width: '6.5rem', text: (row) => row.revision },
  { name: 'Status', text: (row) => row.status, cell: (row) => <StatusBadge status={row.status} /> },
  { name: 'Chart', text: (row) => `${row.chart} ${row.chartVersion}` },
  { name: 'App version', text: (row) => row.appVersion },
  { name: 'Updated', width: '7rem', text: (row) => row.updated, cell: (row) => <When at={row.updated} /> },
];

/** Helm keeps releases in Secrets, so a change takes those rights in the namespace as well as its own. */
export function useMayChange(verb: 'install' | 'upgrade' | 'rollback' | 'uninstall', place: Place) {
  const secrets = (right: string) => inCluster(`k8s/secrets/${right}`, { ...place, name: undefined });
  const may = useDecisions({
    own: inCluster(`helm/releases/${verb}`, place),
    reveal: secrets('reveal'),
    write: secrets('write'),
    remove: secrets('delete'),
  });
  return allOf(...Object.values(may));
}
