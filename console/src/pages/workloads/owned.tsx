// The pods and events that belong to one workload. Labels do not tell, since two workloads' selectors can overlap.

import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { allPages, request } from '../../api/client';
import { inCluster, useIsAllowed } from '../../api/decisions';
import { graphql } from '../../gql';
import type { PodRowFragment, WorkloadRowFragment } from '../../gql/graphql';
import { Empty, Loaded, Notice, type Source } from '../../ui/states';
import { EventTable, PodTable } from './tables';

const ReplicaSets = graphql(`
  query ReplicaSets($cluster: String!, $namespace: String!, $after: String) {
    page: replicaSets(cluster: $cluster, namespace: $namespace, first: 500, after: $after) {
      items {
        name
        uid
        owner {
          uid
        }
      }
      next
    }
  }
`);

interface Props {
  place: { cluster: string; namespace: string };
  workload: WorkloadRowFragment;
}

/** A workload's ReplicaSets, of which only a Deployment has any. They are null if the caller may not list them. */
function useReplicaSets({ place, workload }: Props): Source<{ name: string; uid: string }[] | null> {
  const isDeployment = workload.kind === 'Deployment';
  const isAllowed = useIsAllowed(inCluster('k8s/replicasets/read', place));
  const { data, error, refetch } = useQuery({
    // A Deployment's status changes whenever it gains a ReplicaSet.
    queryKey: ['replicaSets', place, workload.resourceVersion],
    queryFn: ({ signal }) => allPages(async (after) => (await request(ReplicaSets, { ...place, after }, signal)).page),
    enabled: isDeployment && isAllowed === true,
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  if (!isDeployment) return { data: [], error: null };
  if (isAllowed === false) return { data: null, error: null };
  return { data: data?.items.filter(({ owner }) => owner?.uid === workload.uid), error, refetch };
}

/** The nearest answer for someone who cannot follow a pod to its Deployment. */
function PodsByLabel({ place, workload }: Props) {
  const wanted = Object.entries(workload.selector as Record<string, string>);
  if (wanted.length === 0) {
    return (
      <Empty title="Its pods cannot be told from others">
        You may not list ReplicaSets (k8s/replicasets/read), and it selects its pods by an expression. Find them in the
        namespace’s list of pods.
      </Empty>
    );
  }
  const hasLabels = ({ labels }: PodRowFragment) =>
    wanted.every(([key, value]) => (labels as Record<string, string>)[key] === value);
  return (
    <>
      <Notice tone="warn">
        These are the pods that have its labels, and some may belong to something else. Telling which are its own takes
        k8s/replicasets/read.
      </Notice>
      <PodTable place={place} isShown={hasLabels} />
    </>
  );
}

/** The pods that a workload controls, itself or through its ReplicaSets. */
export function OwnedPods({ place, workload }: Props) {
  return (
    <Loaded from={useReplicaSets({ place, workload })}>
      {(replicaSets) => {
        if (replicaSets === null) return <PodsByLabel place={place} workload={workload} />;
        const owners = new Set([workload, ...replicaSets].map(({ uid }) => uid));
        return <PodTable place={place} isShown={({ owner }) => owners.has(owner?.uid ?? '')} />;
      }}
    </Loaded>
  );
}

/** The events of a workload and of its ReplicaSets, which are where a failure to create pods is told. */
export function OwnedEvents({ place, workload }: Props) {
  const itself = `${workload.kind}/${workload.name}`;
  return (
    <Loaded from={useReplicaSets({ place, workload })}>
      {(replicaSets) => (
        <>
          {replicaSets === null && (
            <Notice tone="warn">
              The events of its ReplicaSets, such as a failure to create pods, are left out. Finding them takes
              k8s/replicasets/read.
            </Notice>
          )}
          <EventTable place={place} about={[itself, ...(replicaSets ?? []).map(({ name }) => `ReplicaSet/${name}`)]} />
        </>
      )}
    </Loaded>
  );
}
