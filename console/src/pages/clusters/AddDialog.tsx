// Adding a cluster: with the caller's own credentials, which live only as long as the dialog, or through an agent.

import { useState } from 'react';
import { toast } from 'sonner';
import { useChange } from '../../api/cache';
import { hasCode } from '../../api/client';
import { useClusterNames } from '../../api/places';
import { graphql } from '../../gql';
import { parseLabels } from '../../lib/text';
import { FormDialog } from '../../ui/Dialog';
import { Checkbox, Input, Select } from '../../ui/fields';
import { Notice } from '../../ui/states';
import { ContextProblems, ContextSelect, useContexts } from './contexts';
import { EnrolmentManifest, useEnrolment } from './enrolment';
import { KubeconfigInput } from './KubeconfigInput';
import { labelProblem } from './labels';

const Register = graphql(`
  mutation RegisterCluster(
    $name: String!
    $kubeconfig: String!
    $kubeContext: String
    $labels: JSON
    $administer: Boolean!
  ) {
    registerCluster(
      name: $name
      kubeconfig: $kubeconfig
      kubeContext: $kubeContext
      labels: $labels
      administer: $administer
    ) {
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
  const [picked, setPicked] = useState<string | null>(null);
  const contexts = useContexts(kubeconfig);
  const [image, setImage] = useState('');
  const [omitsDeployment, setOmitsDeployment] = useState(false);
  const { names } = useClusterNames();
  const [enrolment, enrol] = useEnrolment();
  const register = useChange(Register, ({ registerCluster }) => {
    toast(`Added ${registerCluster.cluster}`);
    onClose();
  });
  if (enrolment) return <EnrolmentManifest enrolment={enrolment} onClose={onClose} />;

  const hasAgent = route === 'Agent';
  // Installing in the wrong cluster is hard to take back, so a context is assumed only if the file has no other.
  const soleContext = contexts.all?.length === 1 ? contexts.usable[0] : undefined;
  const context = picked === null ? soleContext : contexts.usable.find((one) => one.name === picked);
  // The server would replace a cluster whose first agent has not come yet, and end its enrolment.
  const isNameTaken = names.includes(name.trim()) && !register.isPending && !enrol.isPending;
  const problem = labelProblem(labels);
  const changeKubeconfig = (text: string) => {
    setKubeconfig(text);
    setPicked(null);
  };
  const chooseRoute = (chosen: string) => {
    setRoute(chosen);
    register.reset();
    enrol.reset();
  };
  const submit = () => {
    if (hasAgent) {
      const deployment = omitsDeployment ? { deployment: false } : { deployment: true, image: image.trim() || null };
      enrol.mutate({ name: name.trim(), administer, registerWith: parseLabels(labels), ...deployment });
    } else {
      register.mutate({
        name: name.trim(),
        administer,
        labels: parseLabels(labels),
        kubeconfig,
        kubeContext: context?.name,
      });
    }
  };
  return (
    <FormDialog
      wide
      title="Add a cluster"
      verb={hasAgent ? 'Make the manifest' : 'Add'}
      disabled={isNameTaken || problem !== null || (!hasAgent && !context)}
      progress={hasAgent ? enrol : register}
      onSubmit={submit}
      onClose={onClose}
    >
      <div className="fields">
        <Input
          label="Name"
          hint={isNameTaken && 'A cluster has this name. Choose another, or remove that one first.'}
          aria-invalid={isNameTaken}
          required
          value={name}
          onChange={setName}
        />
        <Input
          label="Labels"
          placeholder="env=prod, region=eu"
          hint={problem}
          aria-invalid={problem !== null}
          value={labels}
          onChange={setLabels}
        />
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
        <>
          <KubeconfigInput value={kubeconfig} onChange={changeKubeconfig} />
          <ContextProblems contexts={contexts} />
          {contexts.usable.length > 0 && (
            <ContextSelect
              label="Context"
              hint={
                context?.cluster && `It has the name or the address of ${context.cluster}, which is registered already.`
              }
              none="Choose the cluster’s context"
              usable={contexts.usable}
              value={context}
              onChange={setPicked}
            />
          )}
        </>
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
