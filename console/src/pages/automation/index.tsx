import { Redirect, Route, Switch } from 'wouter';
import { Page, Tabs } from '../../ui/Page';
import { AUTOMATION_KINDS, kindHref, PLAYBOOK } from '../policy/kinds';
import { NewButtons, ObjectRoutes, tabsOf, type FrameProps } from '../policy/routes';
import { Catalogue } from './Catalogue';
import { Playbooks } from './Playbooks';
import { RunPage } from './RunPage';
import { Runs } from './runs';
import './automation.css';

const TABS = {
  ...tabsOf([PLAYBOOK]),
  Runs: '/automation/runs',
  Catalogue: '/automation/catalogue',
  ...tabsOf(AUTOMATION_KINDS),
};

function Frame({ children, ...rest }: FrameProps) {
  return (
    <Page title="Automation" {...rest}>
      <Tabs label="Kinds" tabs={TABS} />
      {children}
    </Page>
  );
}

export default function Automation() {
  return (
    <Switch>
      <Route path="/automation">
        <Redirect to={kindHref('Playbook')} replace />
      </Route>
      <Route path={kindHref('Playbook')}>
        <Frame lead={PLAYBOOK.about} actions={<NewButtons kind="Playbook" />}>
          <Playbooks />
        </Frame>
      </Route>
      <Route path="/automation/runs">
        <Frame lead="The latest runs that you may see.">
          <Runs />
        </Frame>
      </Route>
      <Route path="/automation/runs/:id">{({ id }) => <RunPage key={id} id={id} />}</Route>
      <Route path="/automation/catalogue">
        <Frame lead="What playbooks are run against. It shows only what you may read.">
          <Catalogue />
        </Frame>
      </Route>
      <Route>
        <ObjectRoutes kinds={AUTOMATION_KINDS} frame={Frame} />
      </Route>
    </Switch>
  );
}
