import { Route, Switch, useSearch } from 'wouter';
import { NoSuchPage } from '../../ui/NoSuchPage';
import { Page, Tabs } from '../../ui/Page';
import { Explain } from './Explain';
import { Matrix } from './Matrix';
import { People } from './People';
import { PrincipalAccess } from './PrincipalAccess';
import { WhoCan } from './WhoCan';
import './subjects.css';

const VIEWS = [
  ['Explain', '/subjects', Explain],
  ['Who can', '/subjects/who-can', WhoCan],
  ['Matrix', '/subjects/matrix', Matrix],
  ['Holdings', '/subjects/holdings', PrincipalAccess],
  ['People', '/subjects/people', People],
] as const;

export default function Subjects() {
  // The question carries over from one view to the next.
  const search = useSearch() && location.search;
  const tabs = Object.fromEntries(VIEWS.map(([name, href]) => [name, href + search]));
  return (
    <Switch>
      {VIEWS.map(([, href, View]) => (
        <Route key={href} path={href}>
          <Page
            title="Subjects"
            lead="Who can do what, and why. The answers come from the engine that judges real requests."
          >
            <Tabs label="Views" tabs={tabs} />
            <View />
          </Page>
        </Route>
      ))}
      <Route component={NoSuchPage} />
    </Switch>
  );
}
