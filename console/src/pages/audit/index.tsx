import { Lock } from 'lucide-react';
import { Route, Switch } from 'wouter';
import { Guarded } from '../../ui/Button';
import { useDialog } from '../../ui/Dialog';
import { NoSuchPage } from '../../ui/NoSuchPage';
import { Page, Tabs } from '../../ui/Page';
import { LockDialog, Locks, useMayLock } from './Locks';
import { Log } from './Log';
import { Streams } from './Streams';
import './audit.css';

const VIEWS = [
  ['Log', '/audit', Log],
  ['Open streams', '/audit/streams', Streams],
  ['Locks', '/audit/locks', Locks],
] as const;

export default function Audit() {
  const [dialog, open] = useDialog();
  const lock = (
    <Guarded
      decision={useMayLock()}
      icon={Lock}
      onClick={() => open((close) => <LockDialog principal="" onClose={close} />)}
    >
      Lock someone
    </Guarded>
  );
  return (
    <Switch>
      {VIEWS.map(([, href, View]) => (
        <Route key={href} path={href}>
          <Page title="Audit" lead="What was asked of the API and the gateway, and what was answered." actions={lock}>
            <Tabs label="Views" tabs={Object.fromEntries(VIEWS.map(([name, to]) => [name, to]))} />
            <View />
            {dialog}
          </Page>
        </Route>
      ))}
      <Route component={NoSuchPage} />
    </Switch>
  );
}
