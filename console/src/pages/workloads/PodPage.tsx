import { Trash2 } from 'lucide-react';
import { lazy, Suspense } from 'react';
import { inCluster, useDecisions } from '../../api/decisions';
import { useAddress } from '../../lib/hooks';
import { count, withQuery } from '../../lib/text';
import { Guarded } from '../../ui/Button';
import { useDialog } from '../../ui/Dialog';
import { Select } from '../../ui/fields';
import { Page, Tabs } from '../../ui/Page';
import { Loaded, Loading } from '../../ui/states';
import { Refusal } from '../requests/Refusal';
import { usePods } from './lists';
import { Logs } from './Logs';
import { DeleteDialog, listHref, pick, ResourceYaml, type Located } from './resource';
import { PodStatus } from './status';
import { EventTable, objectHref } from './tables';

const Terminal = lazy(() => import('./Terminal'));

const ACTIONS = { logs: 'k8s/pods/logs', exec: 'k8s/pods/exec' };

export function PodPage({ pod, tab }: { pod: Located; tab?: string }) {
  const { cluster, namespace, name } = pod;
  const place = { cluster, namespace };
  const [address, update] = useAddress();
  const [dialog, open] = useDialog();
  const source = pick(usePods(place), `pod ${name} in ${namespace}`, (row) => row.name === name);
  const may = useDecisions({
    logs: inCluster(ACTIONS.logs, pod),
    exec: inCluster(ACTIONS.exec, pod),
    remove: inCluster('k8s/pods/delete', pod),
  });
  const resource = { ...pod, apiVersion: 'v1', kind: 'Pod' };
  const href = (rest: string) => withQuery(objectHref(cluster, 'Pod', pod) + rest, address);

  const refusal = (right: keyof typeof ACTIONS, title: string) => {
    const decision = may[right];
    const explanation = withQuery('/subjects', { action: ACTIONS[right], ...pod });
    return decision ? (
      <Refusal title={title} decision={decision} place={place} explanation={explanation} />
    ) : (
      <Loading />
    );
  };

  const body = (containers: string[]) => {
    if (tab === 'events') return <EventTable place={place} about={[`Pod/${name}`]} />;
    if (tab === 'yaml') return <ResourceYaml resource={resource} version={found?.resourceVersion ?? ''} />;
    const container = address.container ?? containers[0] ?? '';
    return (
      <>
        {containers.length > 1 && (
          <div className="fields compact">
            <Select
              label="Container"
              options={containers}
              value={container}
              onChange={(value) => update({ container: value })}
            />
          </div>
        )}
        {tab === 'terminal' ? (
          <Suspense fallback={<Loading />}>
            <Terminal
              key={container}
              target={{ ...pod, container }}
              refusal={may.exec?.allowed ? null : refusal('exec', 'You may not open a terminal here')}
            />
          </Suspense>
        ) : may.logs?.allowed ? (
          <Logs pod={pod} container={container} />
        ) : (
          refusal('logs', 'You may not read these logs')
        )}
      </>
    );
  };

  const found = source.data;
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
      badge={found && <PodStatus pod={found} />}
      actions={
        found && (
          <Guarded
            decision={may.remove}
            icon={Trash2}
            onClick={() =>
              open((close) => <DeleteDialog resource={resource} after={listHref(pod, '/pods')} onClose={close} />)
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
      <Loaded from={source}>{({ containers }) => body(containers)}</Loaded>
      {dialog}
    </Page>
  );
}
