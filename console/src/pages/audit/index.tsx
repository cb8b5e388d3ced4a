import { Lock } from 'lucide-react';
import { Route, Switch } from 'wouter';
import { Guarded } from '../../ui/Button';
import { useDialog } from '../../ui/Dialog';
import { NoSuchPage } from '../../ui/NoSuchPage';
import { Page, Tabs } from '../../ui/Page';
import { AccessReview } from './AccessReview';
import { LockDialog, Locks, useMayLock } from './Locks';
import { Log } from './Log';
import { RecordingPage } from './recordings/RecordingPage';
import { Recordings } from './recordings/Recordings';
import { Streams } from './Streams';
import './audit.css';

const VIEWS = [
  ['Log', '/audit', Log, 'What was asked of the API and the gateway, and what was answered.'],
  ['Recordings', '/audit/recordings', Recordings, 'What was done in shells where a RecordingPolicy applies.'],
  ['Access review', '/audit/review', AccessReview, 'Every right that anyone holds, and when it was last used.'],
  ['Open streams', '/audit/streams', Streams, 'What is passing through the gateway now.'],
  ['Locks', '/audit/locks', Locks, 'Who is refused everything until they are unlocked.'],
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
      {VIEWS.map(([, href, View, lead]) => (
        <Route key={href} path={href}>
          <Page title="Audit" lead={lead} actions={lock}>
            <Tabs label="Views" tabs={Object.fromEntries(VIEWS.map(([name, to]) => [name, to]))} />
            <View />
            {dialog}
          </Page>
        </Route>
      ))}
      <Route path="/audit/recordings/:id">{({ id }) => <RecordingPage key={id} id={id} />}</Route>
      <Route component={NoSuchPage} />
    </Switch>
  );
}
