// Taking Keelward out of a cluster, and forgetting the cluster.

import { useState } from 'react';
import { toast } from 'sonner';
import { useLocation } from 'wouter';
import { useChange } from '../../api/cache';
import { hasCode } from '../../api/client';
import { graphql } from '../../gql';
import { FormDialog } from '../../ui/Dialog';
import { Checkbox } from '../../ui/fields';
import { Notice } from '../../ui/states';

const Remove = graphql(`
  mutation RemoveCluster($name: String!, $force: Boolean!) {
    removeCluster(name: $name, force: $force)
  }
`);

const LEFT_BEHIND =
  'Keelward’s Roles and bindings, any binding of its group to cluster-admin, and the namespace keelward-system with ' +
  'its ServiceAccounts may stay in the cluster. They still give what they gave, until one of its admins deletes them.';

export function RemoveDialog({ name, onClose }: { name: string; onClose: () => void }) {
  const [, navigate] = useLocation();
  const [force, setForce] = useState(false);
  const remove = useChange(Remove, ({ removeCluster: isClean }) => {
    if (isClean) {
      toast(`Removed ${name}`, { description: 'Keelward’s objects are gone from it.' });
    } else {
      toast.warning(`Forgot ${name} without cleaning it`, {
        description: LEFT_BEHIND,
        duration: Infinity,
        closeButton: true,
      });
    }
  });
  // Given to `mutate`, it is not called once the person has gone to another page.
  const leave = { onSuccess: () => navigate('/clusters', { replace: true }) };
  return (
    <FormDialog
      title={`Remove ${name}`}
      verb="Remove"
      confirm={name}
      progress={remove}
      onSubmit={() => remove.mutate({ name, force }, leave)}
      onClose={onClose}
    >
      <p>
        This closes <strong>{name}</strong> to the gateway at once, so everyone loses the access that Keelward gives
        there. It deletes Keelward’s objects and the namespace <code>keelward-system</code>, with any agents in it, and
        then forgets the cluster. Your workloads stay.
      </p>
      <Checkbox
        label="Forget it even if it cannot be reached"
        hint={
          !force && 'Otherwise such a cluster stays listed and closed, and is cleaned as soon as it can be reached.'
        }
        checked={force}
        onChange={setForce}
      />
      {force && <Notice tone="warn">If it cannot be reached, {LEFT_BEHIND}</Notice>}
      {hasCode(remove.error, 'UNAVAILABLE') && (
        <Notice tone="info">
          The removal is not finished, and Cancel does not take it back. Remove it again once it can be reached, or
          forget it now with the box above.
        </Notice>
      )}
    </FormDialog>
  );
}
