// Adding a cluster: with the caller's own credentials, which live only as long as the dialog, or through an agent.

import { useState } from 'react';
import { toast } from 'sonner';
import { useChange } from '../../api/cache';
import { hasCode } from '../../api/client';
import { graphql } from '../../gql';
import { parseLabels } from '../../lib/text';
import { FormDialog } from '../../ui/Dialog';
import { Checkbox, Input, Select } from '../../ui/fields';
import { Notice } from '../../ui/states';
import { EnrolmentManifest, useEnrolment } from './enrolment';
import { KubeconfigInput } from './KubeconfigInput';

const Register = graphql(`
  mutation RegisterCluster($name: String!, $kubeconfig: String!, $labels: JSON, $administer: Boolean!) {
    registerCluster(name: $name, kubeconfig: $kubeconfig, labels: $labels, administer: $administer) {
      cluster
    }
  }
`);

const ROUTES = [
  ['Direct', 'Directly, with a kubeconfig'],
  ['Agent', 'Through an agent'],
] as const;

/**
 * No code says just this. A cluster that does not answer the installer is `UNAVAILABLE`. One that the projector then
 * cannot reach is bad input, with advice that names the command line's flag.
 */
const mayBeOutOfReach = (error: Error | null) => hasCode(error, 'UNAVAILABLE') || error?.message.includes('--agent');

export function AddDialog({ onClose }: { onClose: () => void }) {
  const [route, setRoute] = useState('Direct');
  const [name, setName] = useState('');
  const [labels, setLabels] = useState('');
  const [administer, setAdminister] = useState(true);
  const [kubeconfig, setKubeconfig] = useState('');
  const [image, setImage] = useState('');
  const [omitsDeployment, setOmitsDeployment] = useState(false);
  const [enrolment, enrol] = useEnrolment();
  const register = useChange(Register, ({ registerCluster }) => {
    toast(`Added ${registerCluster.cluster}`);
    onClose();
  });
  if (enrolment) return <EnrolmentManifest enrolment={enrolment} onClose={onClose} />;

  const hasAgent = route === 'Agent';
  const chooseRoute = (chosen: string) => {
    setRoute(chosen);
    // An agent needs no kubeconfig, and the failed request holds a copy of it too.
    setKubeconfig('');
    register.reset();
    enrol.reset();
  };
  const submit = () => {
    if (hasAgent) {
      const deployment = omitsDeployment ? { deployment: false } : { deployment: true, image: image.trim() || null };
      enrol.mutate({ name, administer, registerWith: parseLabels(labels), ...deployment });
    } else {
      register.mutate({ name, administer, labels: parseLabels(labels), kubeconfig });
    }
  };
  return (
    <FormDialog
      wide
      title="Add a cluster"
      verb={hasAgent ? 'Make the manifest' : 'Add'}
      progress={hasAgent ? enrol : register}
      onSubmit={submit}
      onClose={onClose}
    >
      <div className="fields">
        <Input label="Name" required value={name} onChange={setName} />
        <Input label="Labels" placeholder="env=prod, region=eu" value={labels} onChange={setLabels} />
      </div>
      <Select
        label="How the server reaches it"
        hint="An agent dials out from a cluster that the server cannot reach, and the server holds no token for it."
        options={ROUTES}
        disabled={register.isPending || enrol.isPending}
        value={route}
        onChange={chooseRoute}
      />
      {hasAgent ? (
        <>
          <Input
            label="Image"
            hint="Optional. Otherwise the agents run the image that the server names."
            placeholder="registry.example/keelward:1.2.3"
            disabled={omitsDeployment}
            value={image}
            onChange={setImage}
          />
          <Checkbox
            label="Leave out the Deployment, and run the agents on hosts beside the cluster"
            checked={omitsDeployment}
            onChange={setOmitsDeployment}
          />
        </>
      ) : (
        <KubeconfigInput value={kubeconfig} onChange={setKubeconfig} />
      )}
      <Checkbox
        label="Bind a group of Keelward’s to cluster-admin, so that admins need no other kubeconfig"
        checked={administer}
        onChange={setAdminister}
      />
      {mayBeOutOfReach(register.error) && (
        <Notice tone="info">
          If the server cannot reach this cluster, an agent can dial out from it.{' '}
          <button type="button" className="link" onClick={() => chooseRoute('Agent')}>
            Add it through an agent
          </button>
        </Notice>
      )}
    </FormDialog>
  );
}
