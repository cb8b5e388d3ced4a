// Installing Keelward in clusters with the caller's own credentials, which live only as long as the dialog.

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { toast } from 'sonner';
import { refresh, useChange } from '../../api/cache';
import { request } from '../../api/client';
import { graphql } from '../../gql';
import { count, parseLabels } from '../../lib/text';
import { Badge } from '../../ui/Badge';
import { Button } from '../../ui/Button';
import { Dialog, FormDialog } from '../../ui/Dialog';
import { FileInput, Input, TextArea } from '../../ui/fields';
import { Facts } from '../../ui/Page';

const Register = graphql(`
  mutation RegisterCluster($name: String!, $kubeconfig: String!, $labels: JSON) {
    registerCluster(name: $name, kubeconfig: $kubeconfig, labels: $labels) {
      cluster
    }
  }
`);

const Apply = graphql(`
  mutation ApplyCluster($name: String!, $kubeconfig: String!) {
    applyCluster(name: $name, kubeconfig: $kubeconfig) {
      cluster
    }
  }
`);

function KubeconfigInput({ value, onChange }: { value: string; onChange: (text: string) => void }) {
  return (
    <>
      <TextArea
        label="A cluster admin’s kubeconfig"
        hint="It is used once and not kept. Credentials must be inline, as kubectl config view --flatten prints them."
        className="mono"
        rows={6}
        required
        autoComplete="off"
        // A spelling service could send the text elsewhere.
        spellCheck={false}
        value={value}
        onChange={onChange}
      />
      <FileInput label="Or read it from a file" onChange={(file) => void file?.text().then(onChange)} />
    </>
  );
}

export function AddDialog({ onClose }: { onClose: () => void }) {
  const [name, setName] = useState('');
  const [labels, setLabels] = useState('');
  const [kubeconfig, setKubeconfig] = useState('');
  const register = useChange(Register, () => {
    toast(`Added ${name}`);
    onClose();
  });
  return (
    <FormDialog
      wide
      title="Add a cluster"
      verb="Add"
      progress={register}
      onSubmit={() => register.mutate({ name, kubeconfig, labels: parseLabels(labels) })}
      onClose={onClose}
    >
      <div className="fields">
        <Input label="Name" required value={name} onChange={setName} />
        <Input label="Labels" placeholder="env=prod, region=eu" value={labels} onChange={setLabels} />
      </div>
      <KubeconfigInput value={kubeconfig} onChange={setKubeconfig} />
    </FormDialog>
  );
}

/** One cluster's failure stops no other. Each name comes back with its error, or null. */
async function applyToEach(clusters: string[], kubeconfig: string) {
  const outcomes = await Promise.allSettled(clusters.map((name) => request(Apply, { name, kubeconfig })));
  void refresh();
  return outcomes.map(
    (outcome, index) =>
      [clusters[index] ?? '', outcome.status === 'rejected' ? (outcome.reason as Error) : null] as const,
  );
}

export function ApplyDialog({ clusters, onClose }: { clusters: string[]; onClose: () => void }) {
  const [kubeconfig, setKubeconfig] = useState('');
  const apply = useMutation({
    mutationFn: () => applyToEach(clusters, kubeconfig),
    onSettled: () => setKubeconfig(''),
  });
  const title = `Apply to ${clusters.length === 1 ? clusters.join() : count(clusters.length, 'cluster')}`;
  if (apply.data) {
    const results = apply.data.map(
      ([name, error]) =>
        [
          name,
          <>
            <Badge tone={error ? 'bad' : 'good'}>{error ? 'Failed' : 'Applied'}</Badge> {error?.message}
          </>,
        ] as const,
    );
    return (
      <Dialog wide title={title} onClose={onClose}>
        <Facts of={Object.fromEntries(results)} />
        <div className="row end">
          {apply.data.some(([, error]) => error) && (
            <Button onClick={() => apply.reset()}>Try other credentials</Button>
          )}
          <Button tone="primary" onClick={onClose}>
            Done
          </Button>
        </div>
      </Dialog>
    );
  }
  return (
    <FormDialog wide title={title} verb="Apply" progress={apply} onSubmit={() => apply.mutate()} onClose={onClose}>
      <p className="muted">
        This installs the current ceiling and renews Keelward’s tokens. It is recorded against you, and is safe to
        repeat. For each cluster, the context of its name is used, or else the current one.
      </p>
      <KubeconfigInput value={kubeconfig} onChange={setKubeconfig} />
    </FormDialog>
  );
}
