// Ending the key of a cluster's agents.

import { toast } from 'sonner';
import { useChange } from '../../api/cache';
import { graphql } from '../../gql';
import { FormDialog } from '../../ui/Dialog';
import { Notice } from '../../ui/states';
import type { Status } from './route';

const Rotate = graphql(`
  mutation RotateAgentKey($name: String!) {
    rotateClusterCredentials(name: $name) {
      cluster
    }
  }
`);

interface Props {
  name: string;
  status: Status | null | undefined;
  onClose: () => void;
}

export function RotateDialog({ name, status, onClose }: Props) {
  const rotate = useChange(Rotate, () => {
    toast(`The agents of ${name} have a new key`);
    onClose();
  });
  return (
    <FormDialog
      title={`Rotate the agents’ key of ${name}`}
      verb="Rotate"
      confirm={name}
      progress={rotate}
      onSubmit={() => rotate.mutate({ name })}
      onClose={onClose}
    >
      {status?.agents.length === 0 && <Notice tone="bad">No agent is connected, so this shuts the cluster out.</Notice>}
      {/* It is said either way, since the last agent may leave before the request lands. */}
      <p>
        This ends the agents’ key at once, and any unused enrolment. An agent that is connected makes a new key. If none
        is, the cluster is shut out until one of its admins applies a new enrolment.
      </p>
      <p className="muted">
        If you think that the key was stolen, make a new enrolment instead: a thief who is connected could answer first.
      </p>
    </FormDialog>
  );
}
