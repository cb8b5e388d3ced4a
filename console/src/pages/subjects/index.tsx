import { Fragment, type ReactNode } from 'react';
import { Route, Switch, useSearch } from 'wouter';
import { readAll } from '../../api/decisions';
import { useMayHaveAny } from '../../api/holdings';
import { IfAllowed } from '../../ui/IfAllowed';
import { NoSuchPage } from '../../ui/NoSuchPage';
import { Page, Tabs } from '../../ui/Page';
import { Loading } from '../../ui/states';
import { Explain } from './Explain';
import { Matrix } from './Matrix';
import { People } from './People';
import { PrincipalAccess } from './PrincipalAccess';
import { WhoCan } from './WhoCan';
import './subjects.css';

function ForReviewers({ children }: { children: ReactNode }) {
  return <IfAllowed questions={[{ action: 'platform/access/review' }]}>{children}</IfAllowed>;
}

/** A right to read only some people is enough, and `check` would say no to that. */
function ForReadersOfPeople({ children }: { children: ReactNode }) {
  const mayReadSome = useMayHaveAny(['platform/person/read']);
  if (mayReadSome === undefined) return <Loading />;
  return mayReadSome ? children : <IfAllowed questions={[readAll('person')]}>{children}</IfAllowed>;
}

/** Each has its name, its address, its view, and what stands before it. */
const VIEWS = [
  ['Explain', '/subjects', Explain, Fragment],
  ['Who can', '/subjects/who-can', WhoCan, ForReviewers],
  ['Matrix', '/subjects/matrix', Matrix, ForReviewers],
  ['Holdings', '/subjects/holdings', PrincipalAccess, Fragment],
  ['People', '/subjects/people', People, ForReadersOfPeople],
] as const;

export default function Subjects() {
  // The question carries over from one view to the next.
  const search = useSearch() && location.search;
  const tabs = Object.fromEntries(VIEWS.map(([name, href]) => [name, href + search]));
  return (
    <Switch>
      {VIEWS.map(([, href, View, Gate]) => (
        <Route key={href} path={href}>
          <Page
            title="Subjects"
            lead="Who can do what, and why. The answers come from the engine that judges real requests."
          >
            <Tabs label="Views" tabs={tabs} />
            <Gate>
              <View />
            </Gate>
          </Page>
        </Route>
      ))}
      <Route component={NoSuchPage} />
    </Switch>
  );
}
