import { useState } from 'react';
import { useLocation } from 'wouter';
import { useChange, useGraph } from '../../api/cache';
import { hasCode } from '../../api/client';
import { graphql } from '../../gql';
import { Button } from '../../ui/Button';
import { FormDialog } from '../../ui/Dialog';
import { Conflict } from './Conflict';
import { useObject, useRefreshOnConflict, versionOf, type Address } from './data';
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
  mutation DeleteObject($kind: String!, $namespace: String, $name: String!, $since: Int!) {
    deleteObject(kind: $kind, namespace: $namespace, name: $name, ifUnchangedSince: $since) {
      revision
    }
  }
`);

/** Deletes the version of an object that its page showed when this was opened, and no later one unless that is seen. */
export function DeleteDialog({ address, onClose }: { address: Address; onClose: () => void }) {
  const [, navigate] = useLocation();
  const latest = versionOf(useObject(address));
  const [base, setBase] = useState(latest);
  const rehearsal = useGraph(Rehearse, address, { gcTime: 0 });
  const remove = useChange(Delete, ({ deleteObject }) => {
    announce(`Deleted ${address.name}`, deleteObject);
    navigate(kindHref(address.kind));
  });
  useRefreshOnConflict(remove.error);
  const refusal = hasCode(remove.error, 'CONFLICT') ? remove.error : null;
  const hasConflict = refusal !== null || base?.yaml !== latest?.yaml;
  const acceptLatest = () => {
    setBase(latest);
    remove.reset();
  };
  return (
    <FormDialog
      wide
      title={`Delete ${address.kind} ${address.name}`}
      verb="Delete"
      confirm={address.name}
      disabled={!rehearsal.isSuccess || hasConflict}
      progress={{ isPending: remove.isPending, error: refusal ? null : remove.error }}
      onSubmit={() => {
        if (base) remove.mutate({ ...address, since: base.revision });
      }}
      onClose={onClose}
    >
      {hasConflict && (
        <Conflict base={base} latest={latest} refusal={refusal}>
          <div className="row">
            <Button onClick={acceptLatest}>Go on with this version</Button>
          </div>
        </Conflict>
      )}
      <Review rehearsed={rehearsal.data?.deleteObject} error={rehearsal.error} retry={rehearsal.refetch} />
    </FormDialog>
  );
}
