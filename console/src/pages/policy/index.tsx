import { Redirect, Route, Switch } from 'wouter';
import { Page, Tabs } from '../../ui/Page';
import { History } from './History';
import { ACCESS_KINDS, kindHref } from './kinds';
import { Warnings } from './Problems';
import { ObjectRoutes, tabsOf, type FrameProps } from './routes';

const TABS = { ...tabsOf(ACCESS_KINDS), Warnings: '/policy/warnings', History: '/policy/history' };

function Frame({ children, ...rest }: FrameProps) {
  return (
    <Page title="Policy" {...rest}>
      <Tabs label="Kinds" tabs={TABS} />
      {children}
    </Page>
  );
}

export default function Policy() {
  return (
    <Switch>
      <Route path="/policy">
        <Redirect to={kindHref('RoleBinding')} replace />
      </Route>
      <Route path="/policy/warnings">
        <Frame lead="What is valid in the policy, and probably not what was meant.">
          <Warnings />
        </Frame>
      </Route>
      <Route path="/policy/history">
        <Frame lead="Every change to the written policy, newest first.">
          <History />
        </Frame>
      </Route>
      <Route>
        <ObjectRoutes kinds={ACCESS_KINDS} frame={Frame} />
      </Route>
    </Switch>
  );
}
