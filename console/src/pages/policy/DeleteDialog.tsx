import { useLocation } from 'wouter';
import { useChange, useGraph } from '../../api/cache';
import { graphql } from '../../gql';
import { FormDialog } from '../../ui/Dialog';
import type { Address } from './data';
import { announce } from './Enforcement';
import { kindHref } from './kinds';
import { Review } from './Review';

const Rehearse = graphql(`
  mutation RehearseDeletion($kind: String!, $namespace: String, $name: String!) {
    deleteObject(kind: $kind, namespace: $namespace, name: $name, dryRun: true) {
      ...Rehearsed
    }
  }
`);

const Delete = graphql(`
  mutation DeleteObject($kind: String!, $namespace: String, $name: String!) {
    deleteObject(kind: $kind, namespace: $namespace, name: $name) {
      revision
    }
  }
`);

export function DeleteDialog({ address, onClose }: { address: Address; onClose: () => void }) {
  const [, navigate] = useLocation();
  const rehearsal = useGraph(Rehearse, address, { gcTime: 0 });
  const remove = useChange(Delete, ({ deleteObject }) => {
    announce(`Deleted ${address.name}`, deleteObject);
    navigate(kindHref(address.kind));
  });
  return (
    <FormDialog
      wide
      title={`Delete ${address.kind} ${address.name}`}
      verb="Delete"
      confirm={address.name}
      disabled={!rehearsal.isSuccess}
      progress={remove}
      onSubmit={() => remove.mutate(address)}
      onClose={onClose}
    >
      <Review rehearsed={rehearsal.data?.deleteObject} error={rehearsal.error} />
    </FormDialog>
  );
}
