// A new enrolment for a cluster that has agents. It stands in for applying with a kubeconfig, which the server refuses.

import { useState } from 'react';
import { Command } from '../../ui/Code';
import { FormDialog } from '../../ui/Dialog';
import { Input, Select } from '../../ui/fields';
import { Notice } from '../../ui/states';
import { AdministeringSelect } from './AdministeringSelect';
import { EnrolmentManifest, useEnrolment } from './enrolment';
import type { Status } from './route';

/** The server does not know how the agents run, so a Deployment is in the manifest only if it is asked for. */
const DEPLOYMENTS = [
  ['none', 'Leave it out, so that the agents run as they do now'],
  ['named', 'Include it, with an image that I name'],
  ['default', 'Include it, with the image that the server names'],
] as const;

interface Props {
  name: string;
  status: Status | null | undefined;
  onClose: () => void;
}

export function EnrolDialog({ name, status, onClose }: Props) {
  const [deployment, setDeployment] = useState('none');
  const [image, setImage] = useState('');
  const [administer, setAdminister] = useState<boolean | null>(null);
  const [enrolment, enrol] = useEnrolment();
  if (enrolment) return <EnrolmentManifest enrolment={enrolment} onClose={onClose} />;

  const submit = () =>
    enrol.mutate({
      name,
      administer,
      deployment: deployment !== 'none',
      image: deployment === 'named' ? image.trim() : null,
    });
  return (
    <FormDialog
      wide
      title={`New enrolment for ${name}`}
      verb="Make the manifest"
      progress={enrol}
      onSubmit={submit}
      onClose={onClose}
    >
      <p className="muted">
        This cluster’s credentials stay in it, so you apply a manifest there yourself. That installs the current ceiling
        and gives the agents a new key. Making the manifest ends any enrolment that is unused.
      </p>
      {status?.canAdminister === null && (
        <Notice tone="info">
          No agent has reached this cluster yet. If its first manifest was never applied, there is nothing to leave as
          it is, so make both choices again.
        </Notice>
      )}
      <Select
        label="The agents’ Deployment"
        hint={
          deployment === 'none'
            ? 'If a GitOps tool prunes what a manifest lacks, keep the Deployment that it has now.'
            : 'Applying it starts agents in the cluster, or replaces the image of those that run there.'
        }
        options={DEPLOYMENTS}
        value={deployment}
        onChange={setDeployment}
      />
      {deployment === 'named' && (
        <Input label="Image" required placeholder="registry.example/keelward:1.2.3" value={image} onChange={setImage} />
      )}
      <AdministeringSelect without="Do without that binding" value={administer} onChange={setAdminister} />
      {administer === false && status?.canAdminister !== false && (
        <>
          <Notice tone="warn">
            Applying a manifest deletes nothing, so a binding that is there stays. This command removes it, and enrols
            the agents too:
          </Notice>
          <Command>{`keelward cluster apply ${name} --no-administer --kubeconfig FILE`}</Command>
        </>
      )}
    </FormDialog>
  );
}
