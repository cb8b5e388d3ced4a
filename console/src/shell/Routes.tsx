import { lazy, Suspense } from 'react';
import { Route, Switch, useLocation } from 'wouter';
import { MyAccess } from '../pages/access/MyAccess';
import { Requests } from '../pages/requests/Requests';
import { NoSuchPage } from '../ui/NoSuchPage';
import { Loading } from '../ui/states';
import { Boundary } from './Boundary';

// Someone who comes to approve from a phone loads none of these.
const SECTIONS = {
  workloads: lazy(() => import('../pages/workloads')),
  helm: lazy(() => import('../pages/helm')),
  automation: lazy(() => import('../pages/automation')),
  subjects: lazy(() => import('../pages/subjects')),
  policy: lazy(() => import('../pages/policy')),
  clusters: lazy(() => import('../pages/clusters')),
  audit: lazy(() => import('../pages/audit')),
  start: lazy(() => import('../pages/start')),
  tokens: lazy(() => import('../pages/tokens')),
};

export function Routes() {
  const [here] = useLocation();
  return (
    <Boundary key={here.split('/')[1]}>
      <Suspense fallback={<Loading />}>
        <Switch>
          <Route path="/" component={MyAccess} />
          <Route path="/requests" component={Requests} />
          {Object.entries(SECTIONS).map(([name, Section]) => (
            <Route key={name} path={`/${name}/*?`}>
              <Section />
            </Route>
          ))}
          <Route component={NoSuchPage} />
        </Switch>
      </Suspense>
    </Boundary>
  );
}
