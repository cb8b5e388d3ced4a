// Renewing installations with the caller's own credentials, which live only as long as the dialog.

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { request } from '../../api/client';
import { graphql } from '../../gql';
import { Button } from '../../ui/Button';
import { FormDialog } from '../../ui/Dialog';
import { Notice } from '../../ui/states';
import { AdministeringSelect } from './AdministeringSelect';
import { KubeconfigInput } from './KubeconfigInput';
import { forEachCluster, nameClusters, Outcomes } from './outcomes';

const Apply = graphql(`
  mutation ApplyCluster($name: String!, $kubeconfig: String!, $administer: Boolean) {
    applyCluster(name: $name, kubeconfig: $kubeconfig, administer: $administer) {
      cluster
    }
  }
`);

const NEEDS_ENROLMENT = 'It has agents, so make a new enrolment on its page.';

interface Props {
  clusters: string[];
  /** Clusters for which the server would refuse a kubeconfig. They are named, so that nobody takes them for done. */
  withAgents?: string[];
  onClose: () => void;
}

export function ApplyDialog({ clusters, withAgents = [], onClose }: Props) {
  const [kubeconfig, setKubeconfig] = useState('');
  const [administer, setAdminister] = useState<boolean | null>(null);
  const apply = useMutation({
    mutationFn: () => forEachCluster(clusters, (name) => request(Apply, { name, kubeconfig, administer })),
    onSettled: () => setKubeconfig(''),
  });
  const title = `Apply to ${nameClusters(clusters)}`;
  if (apply.data) {
    const retry = <Button onClick={() => apply.reset()}>Try other credentials</Button>;
    const skipped = { clusters: withAgents, verdict: 'Not applied', why: NEEDS_ENROLMENT };
    return (
      <Outcomes title={title} done="Applied" outcomes={apply.data} skipped={skipped} retry={retry} onClose={onClose} />
    );
  }
  return (
    <FormDialog wide title={title} verb="Apply" progress={apply} onSubmit={() => apply.mutate()} onClose={onClose}>
      <p className="muted">
        This installs the current ceiling and renews Keelward’s tokens. It is recorded against you, and is safe to
        repeat. For each cluster, the context of its name is used, or else the current one.
      </p>
      {withAgents.length > 0 && (
        <Notice tone="warn">
          This leaves out {nameClusters(withAgents)}. A cluster with agents takes a new enrolment instead, on its own
          page.
        </Notice>
      )}
      <KubeconfigInput value={kubeconfig} onChange={setKubeconfig} />
      <AdministeringSelect without="Remove that binding" value={administer} onChange={setAdminister} />
    </FormDialog>
  );
}
