import { Route, Switch } from 'wouter';
import { NoSuchPage } from '../../ui/NoSuchPage';
import { ReleaseList } from './ReleaseList';
import { ReleasePage } from './ReleasePage';
import { Repositories } from './Repositories';

export default function Helm() {
  return (
    <Switch>
      <Route path="/helm" component={ReleaseList} />
      <Route path="/helm/repositories" component={Repositories} />
      <Route path="/helm/:cluster/:namespace/:name">
        {({ cluster, namespace, name }) => (
          <ReleasePage key={`${cluster}/${namespace}/${name}`} release={{ cluster, namespace, name }} />
        )}
      </Route>
      <Route component={NoSuchPage} />
    </Switch>
  );
}
