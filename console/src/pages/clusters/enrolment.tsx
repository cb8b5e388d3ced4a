// Making an enrolment for a cluster's agents, and showing the manifest that holds it.

import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { doubtLostAnswer, refresh, useGraph } from '../../api/cache';
import { request } from '../../api/client';
import { graphql } from '../../gql';
import type { EnrolAgentMutation, EnrolAgentMutationVariables } from '../../gql/graphql';
import { Button } from '../../ui/Button';
import { Command, YamlFile } from '../../ui/Code';
import { Dialog } from '../../ui/Dialog';
import { Notice } from '../../ui/states';
import { exactTime } from '../../ui/Time';
import { EnrolmentExpiry } from './route';
import { WATCHFUL } from './state';

const Enrol = graphql(`
  mutation EnrolAgent(
    $name: String!
    $registerWith: JSON
    $administer: Boolean
    $deployment: Boolean!
    $image: String
  ) {
    enrolAgent(
      name: $name
      registerWith: $registerWith
      administer: $administer
      deployment: $deployment
      image: $image
    ) {
      manifest
      image
      expiresAt
    }
  }
`);

const Progress = graphql(`
  query EnrolmentProgress($name: String!) {
    cluster(name: $name) {
      status {
        enrolmentExpires
        agents {
          connectedAt
        }
      }
    }
  }
`);

/** What the server gave, with what was asked for: a form can be edited while its request is on the way. */
type Enrolment = EnrolAgentMutation['enrolAgent'] & { asked: EnrolAgentMutationVariables };

/** The manifest holds a secret, so it goes into the dialog's own state and is never a result that the cache keeps. */
export function useEnrolment() {
  const [enrolment, setEnrolment] = useState<Enrolment>();
  const enrol = useMutation({
    mutationFn: async (asked: EnrolAgentMutationVariables) => {
      const { enrolAgent } = await request(Enrol, asked).catch(doubtLostAnswer);
      setEnrolment({ ...enrolAgent, asked });
      void refresh();
    },
  });
  return [enrolment, enrol] as const;
}

function Waiting({ name }: { name: string }) {
  // An answer that an earlier dialog left would speak of an earlier enrolment.
  const { data, error } = useGraph(Progress, { name }, { ...WATCHFUL, gcTime: 0 });
  const status = data?.cluster.status;
  if (error || status === null) return <Notice tone="info">Whether an agent has enrolled cannot be seen here.</Notice>;
  // Agents that were there before say nothing of this enrolment.
  if (!status || status.enrolmentExpires || status.agents.length === 0)
    return <Notice tone="info">Waiting for an agent to enrol.</Notice>;
  return <Notice tone="good">An agent has connected.</Notice>;
}

export function EnrolmentManifest({ enrolment, onClose }: { enrolment: Enrolment; onClose: () => void }) {
  const { manifest, image, expiresAt, asked } = enrolment;
  const file = `keelward-${asked.name}-agent.yaml`;
  const isNew = Boolean(asked.registerWith);
  return (
    <Dialog wide title={`Enrol the agents of ${asked.name}`} onClose={onClose}>
      <Notice tone="warn">
        <strong>This manifest holds a one-time secret, and is shown only now.</strong> Whoever uses it first becomes the
        cluster’s agent. It <EnrolmentExpiry at={expiresAt} /> ({exactTime(expiresAt)}). Any earlier one has ended.
      </Notice>
      {image?.startsWith('localhost/') && (
        <Notice tone="warn">
          No registry has the image <code>{image}</code>. Load it on the nodes, or make a new enrolment with another.
        </Notice>
      )}
      <p>Download or copy it, and apply it as an admin of that cluster:</p>
      <Command>{`kubectl apply -f ${file}`}</Command>
      {image ? (
        <p>
          That runs the agents as a Deployment of <code>{image}</code>.
        </p>
      ) : (
        <>
          <p>
            It has no Deployment. {isNew ? 'So run' : 'Agents that are running will use it. If there are none, run'}{' '}
            this on a host that reaches the cluster’s API server:
          </p>
          <Command>keelward agent --kubeconfig FILE</Command>
        </>
      )}
      <div role="status">
        <Waiting name={asked.name} />
      </div>
      <YamlFile name={file} text={manifest} />
      <div className="row end">
        <Button tone="primary" onClick={onClose}>
          Done
        </Button>
      </div>
    </Dialog>
  );
}
