// Renewing installations with the caller's own credentials, which live only as long as the dialog.

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { request } from '../../api/client';
import { graphql } from '../../gql';
import { Button } from '../../ui/Button';
import { FormDialog } from '../../ui/Dialog';
import { Notice } from '../../ui/states';
import { AdministeringSelect } from './AdministeringSelect';
import { ContextProblems, ContextSelect, useContexts, type KubeContext } from './contexts';
import { KubeconfigInput } from './KubeconfigInput';
import { forEachCluster, nameClusters, Outcomes } from './outcomes';

const Apply = graphql(`
  mutation ApplyCluster($name: String!, $kubeconfig: String!, $kubeContext: String, $administer: Boolean) {
    applyCluster(name: $name, kubeconfig: $kubeconfig, kubeContext: $kubeContext, administer: $administer) {
      cluster
    }
  }
`);

const NEEDS_ENROLMENT = 'It has agents, so make a new enrolment on its page.';
const HAS_NO_CONTEXT = 'No context was chosen for it.';

/** The server matches at most one context to a cluster, by its name or else by its address. */
const matchFor = (cluster: string, usable: KubeContext[]) => usable.find((context) => context.cluster === cluster);

interface Props {
  clusters: string[];
  /** Clusters for which the server would refuse a kubeconfig. They are named, so that nobody takes them for done. */
  withAgents?: string[];
  onClose: () => void;
}

export function ApplyDialog({ clusters, withAgents = [], onClose }: Props) {
  const [kubeconfig, setKubeconfig] = useState('');
  // The name of the context that was picked by hand for a cluster. An empty one leaves the cluster out.
  const [picked, setPicked] = useState(new Map<string, string>());
  const [administer, setAdminister] = useState<boolean | null>(null);
  const contexts = useContexts(kubeconfig);
  const { usable } = contexts;
  const contextOf = (cluster: string) =>
    picked.has(cluster) ? usable.find(({ name }) => name === picked.get(cluster)) : matchFor(cluster, usable);
  const included = clusters.filter(contextOf);
  const changeKubeconfig = (text: string) => {
    setKubeconfig(text);
    setPicked(new Map());
  };
  const apply = useMutation({
    mutationFn: async () => {
      const skipped = [
        ...clusters.filter((cluster) => !contextOf(cluster)).map((cluster) => ({ cluster, why: HAS_NO_CONTEXT })),
        ...withAgents.map((cluster) => ({ cluster, why: NEEDS_ENROLMENT })),
      ];
      const outcomes = await forEachCluster(included, (name) =>
        request(Apply, { name, kubeconfig, kubeContext: contextOf(name)?.name, administer }),
      );
      return { outcomes, skipped };
    },
    onSettled: () => changeKubeconfig(''),
  });
  const title = `Apply to ${nameClusters(clusters)}`;
  if (apply.data) {
    const retry = <Button onClick={() => apply.reset()}>Try other credentials</Button>;
    return <Outcomes title={title} done="Applied" {...apply.data} retry={retry} onClose={onClose} />;
  }
  return (
    <FormDialog
      wide
      title={title}
      verb="Apply"
      disabled={included.length === 0}
      progress={apply}
      onSubmit={() => apply.mutate()}
      onClose={onClose}
    >
      <p className="muted">
        This installs the current ceiling and renews Keelward’s tokens. It is recorded against you, and is safe to
        repeat. From then on, the server reaches each cluster at the address of its context, unless it was given
        another.
      </p>
      {withAgents.length > 0 && (
        <Notice tone="warn">
          This leaves out {nameClusters(withAgents)}. A cluster with agents takes a new enrolment instead, on its own
          page.
        </Notice>
      )}
      <KubeconfigInput value={kubeconfig} onChange={changeKubeconfig} />
      <ContextProblems contexts={contexts} />
      {usable.length > 0 &&
        clusters.map((cluster) => (
          <ContextSelect
            key={cluster}
            label={`Context for ${cluster}`}
            hint={!matchFor(cluster, usable) && 'No context that can be used was matched to it by name or address.'}
            none="None: leave this cluster out"
            usable={usable}
            value={contextOf(cluster)}
            onChange={(name) => setPicked(new Map(picked).set(cluster, name))}
          />
        ))}
      <AdministeringSelect without="Remove that binding" value={administer} onChange={setAdminister} />
    </FormDialog>
  );
}
