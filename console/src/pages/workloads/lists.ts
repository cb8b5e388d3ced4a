// Lists of Kubernetes objects that stay current: a listing, with a watch's updates laid over it.

import { useQuery } from '@tanstack/react-query';
import { useEffect, useEffectEvent, useMemo, useRef } from 'react';
import { pollEvery } from '../../api/cache';
import { allPages, request, type Operation } from '../../api/client';
import { inCluster, useIsAllowed } from '../../api/decisions';
import { useStream } from '../../api/live';
import { graphql } from '../../gql';
import type { WorkloadKind } from '../../gql/graphql';
import type { Chosen } from '../../ui/PlacePicker';

graphql(`
  fragment WorkloadRow on Workload {
    kind
    namespace
    name
    uid
    resourceVersion
    paused
    desired
    ready
    updated
    images
    selector
    createdAt
  }
  fragment PodRow on Pod {
    namespace
    name
    uid
    resourceVersion
    owner {
      uid
    }
    labels
    status
    containers
    initContainers
    ephemeralContainers
    defaultContainer
    readyContainers
    totalContainers
    restarts
    lastRestartAt
    node
    createdAt
  }
  fragment EventRow on Event {
    namespace
    name
    severity
    reason
    message
    about
    count
    lastSeen
    createdAt
  }
`);

const Workloads = graphql(`
  query Workloads($cluster: String!, $namespace: String, $after: String) {
    page: workloads(cluster: $cluster, namespace: $namespace, first: 500, after: $after) {
      items {
        ...WorkloadRow
      }
      next
      warnings
    }
  }
`);

const Pods = graphql(`
  query Pods($cluster: String!, $namespace: String, $after: String) {
    page: pods(cluster: $cluster, namespace: $namespace, first: 500, after: $after) {
      items {
        ...PodRow
      }
      next
      warnings
    }
  }
`);

const Events = graphql(`
  query Events($cluster: String!, $namespace: String, $after: String) {
    page: events(cluster: $cluster, namespace: $namespace, first: 500, after: $after) {
      items {
        ...EventRow
      }
      next
      warnings
    }
  }
`);

const WorkloadUpdates = graphql(`
  subscription WorkloadUpdates($cluster: String!, $namespace: String, $kind: WorkloadKind!) {
    update: workloadStatus(cluster: $cluster, namespace: $namespace, kind: $kind) {
      deleted
      object {
        ...WorkloadRow
      }
    }
  }
`);

const PodUpdates = graphql(`
  subscription PodUpdates($cluster: String!, $namespace: String) {
    update: podStatus(cluster: $cluster, namespace: $namespace) {
      deleted
      object {
        ...PodRow
      }
    }
  }
`);

const EventUpdates = graphql(`
  subscription EventUpdates($cluster: String!, $namespace: String) {
    update: events(cluster: $cluster, namespace: $namespace) {
      deleted
      object {
        ...EventRow
      }
    }
  }
`);

interface Named {
  kind?: string;
  namespace?: string | null;
  name: string;
}

export const keyOf = ({ kind = '', namespace, name }: Named) => `${namespace ?? ''}/${name} ${kind}`;

/** The latest word on each object: null once it is deleted. */
type Overlay<Row> = ReadonlyMap<string, Row | null>;

const NOTHING = new Map<string, never>();
const POLL_MS = 5_000;

/** Watching all namespaces takes a right over all of them, which listing them one by one does not. */
function useWatch<Row extends Named, Variables>(
  operation: Operation<{ update: { deleted: boolean; object: Row } }, Variables>,
  variables: NoInfer<Variables> & Chosen,
  plural: string,
) {
  const isAllowed = useIsAllowed(inCluster(`k8s/${plural}/read`, variables));
  const watch = useStream(operation, isAllowed ? variables : null, NOTHING as Overlay<Row>, (overlay, items) => {
    const next = new Map(overlay);
    for (const { update } of items) next.set(keyOf(update.object), update.deleted ? null : update.object);
    return next;
  });
  const reopen = useEffectEvent(watch.restart);
  useEffect(() => {
    if (!watch.isOver) return;
    const timer = setTimeout(reopen, POLL_MS);
    return () => clearTimeout(timer);
  }, [watch.isOver]);
  return isAllowed === false || watch.isOver ? null : watch.state;
}

function useList<Row extends Named>(
  operation: Operation<
    { page: { items: Row[]; next?: string | null; warnings: string[] } },
    { cluster: string; namespace?: string | null; after?: string | null }
  >,
  place: Chosen,
  overlays: (Overlay<Row> | null)[],
) {
  const isLive = !overlays.includes(null);
  const {
    data: listed,
    error,
    refetch,
  } = useQuery({
    queryKey: [operation.toString(), place],
    queryFn: ({ signal }) => allPages(async (after) => (await request(operation, { ...place, after }, signal)).page),
    refetchInterval: pollEvery(!isLive && POLL_MS),
  });

  // A watch takes its updates with it when it ends, and a new one does not tell what was deleted meanwhile.
  const wasLive = useRef(isLive);
  useEffect(() => {
    if (wasLive.current !== isLive) void refetch({ cancelRefetch: false });
    wasLive.current = isLive;
  }, [isLive, refetch]);

  const [first, second, third] = overlays;
  const data = useMemo(() => {
    if (!listed) return undefined;
    const rows = new Map<string, Row | null>(listed.items.map((row) => [keyOf(row), row]));
    for (const overlay of [first, second, third]) overlay?.forEach((row, key) => rows.set(key, row));
    return [...rows.values()].filter((row) => row !== null);
  }, [listed, first, second, third]);
  return { data, error, refetch, isLive, warnings: listed?.warnings ?? [] };
}

export function useWorkloads(place: Chosen) {
  const of = (kind: WorkloadKind) => ({ ...place, kind });
  return useList(Workloads, place, [
    useWatch(WorkloadUpdates, of('Deployment'), 'deployments'),
    useWatch(WorkloadUpdates, of('StatefulSet'), 'statefulsets'),
    useWatch(WorkloadUpdates, of('DaemonSet'), 'daemonsets'),
  ]);
}

export const usePods = (place: Chosen) => useList(Pods, place, [useWatch(PodUpdates, place, 'pods')]);
export const useEvents = (place: Chosen) => useList(Events, place, [useWatch(EventUpdates, place, 'events')]);
