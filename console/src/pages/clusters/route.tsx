// How the server reaches a cluster, and what there is to say of its agents.

import { Unplug } from 'lucide-react';
import type { ClusterQuery, ClusterRoute } from '../../gql/graphql';
import { useClock } from '../../lib/hooks';
import { Section } from '../../ui/Page';
import { Empty, Notice } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { exactTime, When } from '../../ui/Time';

export type Status = NonNullable<ClusterQuery['cluster']['status']>;

export function routeName(route: ClusterRoute, proxy: string | null | undefined): string {
  if (route === 'Agent') return 'Through an agent';
  return proxy ? 'Direct, by a proxy' : 'Direct';
}

/** An agent chooses its own host and version. `bdi` keeps their direction marks from reordering the text around them. */
const COLUMNS: Column<Status['agents'][number]>[] = [
  { name: 'Host', width: '35%', text: (agent) => agent.host, cell: (agent) => <bdi>{agent.host}</bdi> },
  { name: 'Version', text: (agent) => agent.version, cell: (agent) => <bdi>{agent.version}</bdi> },
  { name: 'From', text: (agent) => agent.address },
  { name: 'Connected', text: (agent) => agent.connectedAt, cell: (agent) => <When at={agent.connectedAt} /> },
];

export function Agents({ status: { agents, noAgentSince } }: { status: Status }) {
  const none = (
    <Empty icon={Unplug} title="No agent is connected">
      {noAgentSince && (
        <p>
          None has been since {exactTime(noAgentSince)} (<When at={noAgentSince} />
          ).
        </p>
      )}
    </Empty>
  );
  // Two agents on one host can be alike in every field.
  const rows = agents.map((agent, index) => ({ ...agent, index }));
  return (
    <Section title="Agents" lead="They dial out to the server, and report their own host and version.">
      <Table label="Agents" rows={rows} columns={COLUMNS} rowKey={(agent) => agent.index} empty={none} />
    </Section>
  );
}

/** The state of an enrolment that no agent has used, as a phrase. */
export function EnrolmentExpiry({ at }: { at: string }) {
  const hasExpired = useClock((now) => now >= Date.parse(at));
  return (
    <>
      {hasExpired ? 'expired' : 'expires'} <When at={at} />
    </>
  );
}

export function UnusedEnrolment({ route, expires }: { route: ClusterRoute; expires: string }) {
  const hasExpired = useClock((now) => now >= Date.parse(expires));
  return (
    <Notice tone={hasExpired ? 'warn' : 'info'}>
      An unused enrolment <EnrolmentExpiry at={expires} />.{hasExpired && ' No agent can enrol with its manifest now.'}
      {route === 'Direct' && ' The server reaches this cluster directly until an agent has enrolled.'}
    </Notice>
  );
}
