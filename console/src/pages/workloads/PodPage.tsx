import { Trash2 } from 'lucide-react';
import { lazy, Suspense, useState } from 'react';
import { hasCode } from '../../api/client';
import { inCluster, useDecisions } from '../../api/decisions';
import type { PodRowFragment } from '../../gql/graphql';
import { useAddress } from '../../lib/hooks';
import { count, withQuery } from '../../lib/text';
import { Badge } from '../../ui/Badge';
import { Guarded } from '../../ui/Button';
import { useDialog } from '../../ui/Dialog';
import { Page, Tabs } from '../../ui/Page';
import { Loaded, Loading, Notice } from '../../ui/states';
import { Refusal } from '../requests/Refusal';
import { ContainerSelect } from './ContainerSelect';
import { usePods } from './lists';
import { Logs } from './Logs';
import { DeleteDialog, listHref, pick, ResourceYaml, type Located } from './resource';
import { PodStatus } from './status';
import { EventTable, objectHref } from './tables';

const Terminal = lazy(() => import('./Terminal'));

const ACTIONS = { logs: 'k8s/pods/logs', exec: 'k8s/pods/exec' };

/** A pod as it is, and as it was last seen, so that its log and its shells can outlast it on the page. */
function usePod({ cluster, namespace, name }: Located) {
  const source = pick(usePods({ cluster, namespace }), `pod ${name} in ${namespace}`, (row) => row.name === name);
  const [lastSeen, setLastSeen] = useState<PodRowFragment>();
  if (source.data && source.data !== lastSeen) setLastSeen(source.data);
  return { source, lastSeen, isDeleted: lastSeen !== undefined && hasCode(source.error, 'NOT_FOUND') };
}

export function PodPage({ pod, tab }: { pod: Located; tab?: string }) {
  const { cluster, namespace, name } = pod;
  const place = { cluster, namespace };
  const [address, update] = useAddress();
  const [dialog, open] = useDialog();
  const { source, lastSeen, isDeleted } = usePod(pod);
  const found = source.data;
  const may = useDecisions({
    logs: inCluster(ACTIONS.logs, pod),
    exec: inCluster(ACTIONS.exec, pod),
    remove: inCluster('k8s/pods/delete', pod),
  });
  const resource = { ...pod, apiVersion: 'v1', kind: 'Pod' };
  const href = (rest: string) => withQuery(objectHref(cluster, 'Pod', pod) + rest, address);

  const container = lastSeen && (address.container ?? lastSeen.defaultContainer);
  // A terminal that has been shown is only hidden afterwards, since its shell would end with it.
  const [terminals, setTerminals] = useState<string[]>([]);
  if (tab === 'terminal' && container && !terminals.includes(container)) setTerminals([...terminals, container]);

  // The screen of a container that a replacement does not have cannot be chosen, so it stays in view.
  const names = lastSeen ? [...lastSeen.containers, ...lastSeen.initContainers, ...lastSeen.ephemeralContainers] : [];
  const isShown = (one: string) => tab === 'terminal' && (one === container || !names.includes(one));

  const refusal = (right: keyof typeof ACTIONS, title: string) => {
    const decision = may[right];
    const explanation = withQuery('/subjects', { action: ACTIONS[right], ...pod });
    return decision ? (
      <Refusal title={title} decision={decision} place={place} explanation={explanation} />
    ) : (
      <Loading />
    );
  };

  const logs = (of: string) => {
    if (!may.logs?.allowed) return refusal('logs', 'You may not read these logs');
    const isPrevious = address.previous === 'true';
    return (
      <Logs
        key={of}
        pod={pod}
        container={of}
        isPrevious={isPrevious}
        onPreviousChange={(wanted) => update({ previous: wanted ? 'true' : '' })}
      />
    );
  };

  const body = (shown: PodRowFragment) => {
    if (tab === 'events') return <EventTable place={place} about={[`Pod/${name}`]} />;
    if (tab === 'yaml') return !isDeleted && <ResourceYaml resource={resource} version={shown.resourceVersion} />;
    const chosen = container ?? '';
    return (
      <>
        <ContainerSelect pod={shown} value={chosen} onChange={(value) => update({ container: value })} />
        {tab !== 'terminal' && logs(chosen)}
      </>
    );
  };

  return (
    <Page
      title={name}
      lead={[
        `Pod in ${cluster} / ${namespace}`,
        found?.node && `on ${found.node}`,
        found && count(found.restarts, 'restart'),
      ]
        .filter(Boolean)
        .join(' · ')}
      back={{ href: listHref(pod, '/pods'), label: 'Pods' }}
      badge={isDeleted ? <Badge>Deleted</Badge> : found && <PodStatus pod={found} />}
      actions={
        found && (
          <Guarded
            decision={may.remove}
            icon={Trash2}
            onClick={() =>
              open((close) => (
                <DeleteDialog resource={resource} uid={found.uid} after={listHref(pod, '/pods')} onClose={close} />
              ))
            }
          >
            Delete
          </Guarded>
        )
      }
    >
      <Tabs
        label="Details"
        tabs={{ Logs: href(''), Terminal: href('/terminal'), Events: href('/events'), YAML: href('/yaml') }}
      />
      {isDeleted && (
        <Notice tone="warn">
          This pod has been deleted. If another has taken its place, that is in the list of pods.
        </Notice>
      )}
      <Loaded from={isDeleted ? { data: lastSeen, error: null } : source}>{body}</Loaded>
      {terminals.map((one) => (
        <div key={one} hidden={!isShown(one)}>
          <Suspense fallback={<Loading />}>
            <Terminal
              target={{ ...pod, container: one }}
              podUid={found?.uid}
              refusal={may.exec?.allowed ? null : refusal('exec', 'You may not open a terminal here')}
            />
          </Suspense>
        </div>
      ))}
      {dialog}
    </Page>
  );
}
