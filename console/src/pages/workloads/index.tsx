import { Route, Switch } from 'wouter';
import { useAddress } from '../../lib/hooks';
import { withQuery } from '../../lib/text';
import { NoSuchPage } from '../../ui/NoSuchPage';
import { Page, Tabs } from '../../ui/Page';
import { PlacePicker } from '../../ui/PlacePicker';
import { PodPage } from './PodPage';
import { EventTable, PodTable, WorkloadTable } from './tables';
import { WorkloadPage } from './WorkloadPage';

const LISTS = [
  ['Workloads', '/workloads', WorkloadTable],
  ['Pods', '/workloads/pods', PodTable],
  ['Events', '/workloads/events', EventTable],
] as const;

export default function Workloads() {
  const [address] = useAddress();
  const tabs = Object.fromEntries(LISTS.map(([name, href]) => [name, withQuery(href, address)]));
  return (
    <Switch>
      {LISTS.map(([, href, List]) => (
        <Route key={href} path={href}>
          <Page title="Workloads" lead="What runs in your namespaces, as it changes.">
            <Tabs label="Lists" tabs={tabs} />
            <PlacePicker>{(place) => <List place={place} />}</PlacePicker>
          </Page>
        </Route>
      ))}
      <Route path="/workloads/:cluster/:namespace/Pod/:name/:tab?">
        {({ cluster, namespace, name, tab }) => (
          <PodPage key={`${cluster}/${namespace}/${name}`} pod={{ cluster, namespace, name }} tab={tab} />
        )}
      </Route>
      {(['Deployment', 'StatefulSet', 'DaemonSet'] as const).map((kind) => (
        <Route<{ cluster: string; namespace: string; name: string; tab?: string }>
          key={kind}
          path={`/workloads/:cluster/:namespace/${kind}/:name/:tab?`}
        >
          {({ cluster, namespace, name, tab }) => (
            <WorkloadPage
              key={`${cluster}/${namespace}/${name}`}
              kind={kind}
              at={{ cluster, namespace, name }}
              tab={tab}
            />
          )}
        </Route>
      ))}
      <Route component={NoSuchPage} />
    </Switch>
  );
}
