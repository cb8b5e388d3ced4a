// What the pages of a pod and of a workload share.

import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { toast } from 'sonner';
import { useLocation } from 'wouter';
import { useChange } from '../../api/cache';
import { ApiError, request } from '../../api/client';
import { graphql } from '../../gql';
import { withQuery } from '../../lib/text';
import { YamlFile } from '../../ui/Code';
import { FormDialog } from '../../ui/Dialog';
import { Loaded, usable, type Source } from '../../ui/states';

export interface Located {
  cluster: string;
  namespace: string;
  name: string;
}

type Resource = Located & { apiVersion: string; kind: string };

const Definition = graphql(`
  query ResourceYaml($cluster: String!, $apiVersion: String!, $kind: String!, $namespace: String!, $name: String!) {
    resourceYaml(cluster: $cluster, apiVersion: $apiVersion, kind: $kind, namespace: $namespace, name: $name)
  }
`);

const Delete = graphql(`
  mutation DeleteResource(
    $cluster: String!
    $apiVersion: String!
    $kind: String!
    $namespace: String!
    $name: String!
    $uid: String!
  ) {
    deleteResource(
      cluster: $cluster
      apiVersion: $apiVersion
      kind: $kind
      namespace: $namespace
      name: $name
      uid: $uid
    )
  }
`);

export const listHref = ({ cluster, namespace }: Located, list = '') =>
  withQuery(`/workloads${list}`, { cluster, namespace });

/** One row of a live list, which is not found once it has left the list. */
export function pick<Row>(list: Source<Row[]>, what: string, isWanted: (row: Row) => boolean): Source<Row> {
  const data = usable(list)?.find(isWanted);
  const gone =
    list.data && !data ? new ApiError({ message: `there is no ${what}`, extensions: { code: 'NOT_FOUND' } }) : null;
  return { data, error: list.error ?? gone, refetch: list.refetch };
}

/** An object's YAML, which is read again whenever its `version` changes. */
export function ResourceYaml({ resource, version }: { resource: Resource; version: string }) {
  const query = useQuery({
    queryKey: ['resourceYaml', resource, version],
    queryFn: ({ signal }) => request(Definition, resource, signal),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  return (
    <Loaded from={query}>
      {({ resourceYaml }) => <YamlFile name={`${resource.name}.yaml`} text={resourceYaml} />}
    </Loaded>
  );
}

interface DeleteProps {
  resource: Resource;
  /** Of the object that was shown when the dialog opened. Another may take its name before the dialog is confirmed. */
  uid: string;
  after: string;
  onClose: () => void;
}

export function DeleteDialog({ resource, uid, after, onClose }: DeleteProps) {
  const [, navigate] = useLocation();
  const { kind, name, namespace, cluster } = resource;
  const remove = useChange(Delete, () => {
    // It may stay for a while yet, until its containers have stopped and its finalizers have run.
    toast(`Deleting ${kind} ${name}`);
    navigate(after);
  });
  return (
    <FormDialog
      title={`Delete ${kind} ${name}`}
      verb="Delete"
      confirm={name}
      progress={remove}
      onSubmit={() => remove.mutate({ ...resource, uid })}
      onClose={onClose}
    >
      <p>
        It is removed from {namespace} in {cluster}
        {kind === 'Pod' ? '' : ', with its pods'}. This cannot be undone.
      </p>
    </FormDialog>
  );
}
