// Raising the ceiling of clusters by the caller's right to administer them, with no credentials of theirs.

import { useMutation } from '@tanstack/react-query';
import { request } from '../../api/client';
import { graphql } from '../../gql';
import { FormDialog } from '../../ui/Dialog';
import { forEachCluster, nameClusters, Outcomes } from './outcomes';

const Raise = graphql(`
  mutation RaiseCeiling($name: String!) {
    raiseCeiling(name: $name) {
      cluster
    }
  }
`);

export function RaiseDialog({ clusters, onClose }: { clusters: string[]; onClose: () => void }) {
  const raise = useMutation({ mutationFn: () => forEachCluster(clusters, (name) => request(Raise, { name })) });
  const title = `Raise the ceiling of ${nameClusters(clusters)}`;
  if (raise.data) return <Outcomes title={title} done="Raised" outcomes={raise.data} onClose={onClose} />;
  return (
    <FormDialog title={title} verb="Raise" progress={raise} onSubmit={() => raise.mutate()} onClose={onClose}>
      <p className="muted">
        This lets the projector grant every action of today’s catalogue. It takes your own right to administer each
        cluster, is recorded against you, and is safe to repeat.
      </p>
    </FormDialog>
  );
}
