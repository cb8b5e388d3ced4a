import { RotateCw, Scaling, Trash2 } from 'lucide-react';
import { useState } from 'react';
import { toast } from 'sonner';
import { useChange } from '../../api/cache';
import { anyOf, inCluster, useDecisions } from '../../api/decisions';
import { graphql } from '../../gql';
import type { WorkloadKind, WorkloadRowFragment } from '../../gql/graphql';
import { count } from '../../lib/text';
import { Chips } from '../../ui/Badge';
import { Guarded } from '../../ui/Button';
import { FormDialog, useDialog } from '../../ui/Dialog';
import { Input } from '../../ui/fields';
import { Facts, Page, Tabs } from '../../ui/Page';
import { Loaded, Notice } from '../../ui/states';
import { When } from '../../ui/Time';
import { useWorkloads } from './lists';
import { OwnedEvents, OwnedPods } from './owned';
import { DeleteDialog, listHref, pick, ResourceYaml, type Located } from './resource';
import { Readiness } from './status';
import { objectHref } from './tables';

const Scale = graphql(`
  mutation Scale($cluster: String!, $kind: WorkloadKind!, $namespace: String!, $name: String!, $replicas: Int!) {
    scaleWorkload(cluster: $cluster, kind: $kind, namespace: $namespace, name: $name, replicas: $replicas)
  }
`);

const Restart = graphql(`
  mutation Restart($cluster: String!, $kind: WorkloadKind!, $namespace: String!, $name: String!) {
    restartWorkload(cluster: $cluster, kind: $kind, namespace: $namespace, name: $name)
  }
`);

type Target = Located & { kind: WorkloadKind };

/** Kubernetes keeps the number in 32 bits. */
const MOST_REPLICAS = 2 ** 31 - 1;

function ScaleDialog({ target, desired, onClose }: { target: Target; desired: number; onClose: () => void }) {
  const [typed, setTyped] = useState(String(desired));
  const replicas = Number(typed);
  const now =
    useWorkloads({ cluster: target.cluster, namespace: target.namespace }).data?.find(
      ({ kind, name }) => kind === target.kind && name === target.name,
    )?.desired ?? desired;
  const scale = useChange(Scale, () => {
    toast(`Scaling ${target.name} to ${count(replicas, 'replica')}`);
    onClose();
  });
  const stops = typed !== '' && replicas === 0;
  return (
    <FormDialog
      title={`Scale ${target.name}`}
      verb="Scale"
      confirm={stops ? target.name : undefined}
      progress={scale}
      onSubmit={() => scale.mutate({ ...target, replicas })}
      onClose={onClose}
    >
      {now !== desired && (
        <Notice tone="warn">
          It was scaled from {desired} to {now} after you opened this.
        </Notice>
      )}
      <Input
        label="Replicas"
        hint={stops ? 'With none, it stops serving.' : `It has ${now} now.`}
        type="number"
        min={0}
        max={MOST_REPLICAS}
        required
        value={typed}
        onChange={setTyped}
      />
    </FormDialog>
  );
}

function RestartDialog({ target, isPaused, onClose }: { target: Target; isPaused: boolean; onClose: () => void }) {
  const restart = useChange(Restart, () => {
    toast(`Restarting ${target.name}`);
    onClose();
  });
  return (
    <FormDialog
      title={`Restart ${target.name}`}
      verb="Restart"
      disabled={isPaused}
      progress={restart}
      onSubmit={() => restart.mutate(target)}
      onClose={onClose}
    >
      {isPaused ? (
        <Notice tone="warn">
          It is paused, so a restart would replace no pod. Resume it first, with <code>kubectl rollout resume</code>.
        </Notice>
      ) : (
        <p>
          Its pods are replaced, as by <code>kubectl rollout restart</code>.
        </p>
      )}
    </FormDialog>
  );
}

function Controls({ target, workload: { desired, paused, uid } }: { target: Target; workload: WorkloadRowFragment }) {
  const [dialog, open] = useDialog();
  const ask = (verb: string) => inCluster(`k8s/${target.kind.toLowerCase()}s/${verb}`, target);
  const may = useDecisions({
    scale: ask('scale'),
    write: ask('write'),
    restart: ask('restart'),
    remove: ask('delete'),
  });
  const resource = { ...target, apiVersion: 'apps/v1' };
  return (
    <>
      {target.kind !== 'DaemonSet' && (
        <Guarded
          decision={may.scale}
          icon={Scaling}
          onClick={() => open((close) => <ScaleDialog target={target} desired={desired} onClose={close} />)}
        >
          Scale
        </Guarded>
      )}
      <Guarded
        decision={anyOf(may.write, may.restart)}
        icon={RotateCw}
        onClick={() => open((close) => <RestartDialog target={target} isPaused={paused} onClose={close} />)}
      >
        Restart
      </Guarded>
      <Guarded
        decision={may.remove}
        icon={Trash2}
        onClick={() =>
          open((close) => <DeleteDialog resource={resource} uid={uid} after={listHref(target)} onClose={close} />)
        }
      >
        Delete
      </Guarded>
      {dialog}
    </>
  );
}

export function WorkloadPage({ kind, at, tab }: { kind: WorkloadKind; at: Located; tab?: string }) {
  const { cluster, namespace, name } = at;
  const place = { cluster, namespace };
  const source = pick(
    useWorkloads(place),
    `${kind} ${name} in ${namespace}`,
    (row) => row.kind === kind && row.name === name,
  );
  const href = objectHref(cluster, kind, at);
  const body = (workload: WorkloadRowFragment) => {
    if (tab === 'events') return <OwnedEvents place={place} workload={workload} />;
    if (tab === 'yaml') {
      return <ResourceYaml resource={{ ...at, kind, apiVersion: 'apps/v1' }} version={workload.resourceVersion} />;
    }
    return <OwnedPods place={place} workload={workload} />;
  };
  return (
    <Page
      title={name}
      lead={`${kind} in ${cluster} / ${namespace}`}
      back={{ href: listHref(at), label: 'Workloads' }}
      badge={source.data && <Readiness workload={source.data} />}
      actions={source.data && <Controls target={{ ...at, kind }} workload={source.data} />}
    >
      <Loaded from={source}>
        {(workload) => (
          <>
            <div className="card">
              <Facts
                of={{
                  Images: <Chips items={workload.images} />,
                  'Up to date': `${workload.updated} of ${workload.desired}`,
                  Created: <When at={workload.createdAt} />,
                }}
              />
            </div>
            <Tabs label="Details" tabs={{ Pods: href, Events: `${href}/events`, YAML: `${href}/yaml` }} />
            {body(workload)}
          </>
        )}
      </Loaded>
    </Page>
  );
}
