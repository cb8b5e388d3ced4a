// Installing Keelward in clusters with the caller's own credentials, which live only as long as the dialog.

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { toast } from 'sonner';
import { useChange } from '../../api/cache';
import { request } from '../../api/client';
import { graphql } from '../../gql';
import { parseLabels } from '../../lib/text';
import { Button } from '../../ui/Button';
import { FormDialog } from '../../ui/Dialog';
import { Checkbox, FileInput, Input, Select, TextArea } from '../../ui/fields';
import { forEachCluster, nameClusters, Outcomes } from './outcomes';

const Register = graphql(`
  mutation RegisterCluster($name: String!, $kubeconfig: String!, $labels: JSON, $administer: Boolean!) {
    registerCluster(name: $name, kubeconfig: $kubeconfig, labels: $labels, administer: $administer) {
      cluster
    }
  }
`);

const Apply = graphql(`
  mutation ApplyCluster($name: String!, $kubeconfig: String!, $administer: Boolean) {
    applyCluster(name: $name, kubeconfig: $kubeconfig, administer: $administer) {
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
  const [administer, setAdminister] = useState(true);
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
      onSubmit={() => register.mutate({ name, kubeconfig, administer, labels: parseLabels(labels) })}
      onClose={onClose}
    >
      <div className="fields">
        <Input label="Name" required value={name} onChange={setName} />
        <Input label="Labels" placeholder="env=prod, region=eu" value={labels} onChange={setLabels} />
      </div>
      <KubeconfigInput value={kubeconfig} onChange={setKubeconfig} />
      <Checkbox
        label="Bind a group of Keelward’s to cluster-admin, so that admins need no other kubeconfig"
        checked={administer}
        onChange={setAdminister}
      />
    </FormDialog>
  );
}

const ADMINISTERING = [
  ['', 'Leave it as it is'],
  ['true', 'Bind a group of Keelward’s to cluster-admin'],
  ['false', 'Remove that binding'],
] as const;

export function ApplyDialog({ clusters, onClose }: { clusters: string[]; onClose: () => void }) {
  const [kubeconfig, setKubeconfig] = useState('');
  const [choice, setChoice] = useState('');
  const administer = choice === '' ? null : choice === 'true';
  const apply = useMutation({
    mutationFn: () => forEachCluster(clusters, (name) => request(Apply, { name, kubeconfig, administer })),
    onSettled: () => setKubeconfig(''),
  });
  const title = `Apply to ${nameClusters(clusters)}`;
  if (apply.data) {
    const retry = <Button onClick={() => apply.reset()}>Try other credentials</Button>;
    return <Outcomes title={title} done="Applied" outcomes={apply.data} retry={retry} onClose={onClose} />;
  }
  return (
    <FormDialog wide title={title} verb="Apply" progress={apply} onSubmit={() => apply.mutate()} onClose={onClose}>
      <p className="muted">
        This installs the current ceiling and renews Keelward’s tokens. It is recorded against you, and is safe to
        repeat. For each cluster, the context of its name is used, or else the current one.
      </p>
      <KubeconfigInput value={kubeconfig} onChange={setKubeconfig} />
      <Select
        label="Administering through Keelward"
        hint="With that binding, admins need no other kubeconfig."
        options={ADMINISTERING}
        value={choice}
        onChange={setChoice}
      />
    </FormDialog>
  );
}
