import { Route, Switch } from 'wouter';
import { NoSuchPage } from '../../ui/NoSuchPage';
import { ClusterList } from './ClusterList';
import { ClusterPage } from './ClusterPage';

export default function Clusters() {
  return (
    <Switch>
      <Route path="/clusters" component={ClusterList} />
      <Route path="/clusters/:name">{({ name }) => <ClusterPage key={name} name={name} />}</Route>
      <Route component={NoSuchPage} />
    </Switch>
  );
}
