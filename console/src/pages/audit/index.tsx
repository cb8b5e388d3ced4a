import { Lock } from 'lucide-react';
import { Route, Switch } from 'wouter';
import { Guarded } from '../../ui/Button';
import { useDialog } from '../../ui/Dialog';
import { IfAllowed } from '../../ui/IfAllowed';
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
  {
    name: 'Log',
    href: '/audit',
    View: Log,
    lead: 'What was asked of the API and the gateway, and what was answered.',
    takesOneOf: ['platform/audit/read'],
  },
  {
    name: 'Recordings',
    href: '/audit/recordings',
    View: Recordings,
    lead: 'What was done in shells where a RecordingPolicy applies.',
    takesOneOf: ['platform/recording/read'],
  },
  {
    name: 'Access review',
    href: '/audit/review',
    View: AccessReview,
    lead: 'Every right that anyone holds, and when it was last used.',
    takesOneOf: ['platform/access/review'],
  },
  {
    name: 'Open streams',
    href: '/audit/streams',
    View: Streams,
    lead: 'What is passing through the gateway now.',
    takesOneOf: ['platform/audit/read'],
  },
  {
    name: 'Locks',
    href: '/audit/locks',
    View: Locks,
    lead: 'Who is refused everything until they are unlocked.',
    takesOneOf: ['platform/lock/write', 'platform/access/review'],
  },
];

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
      {VIEWS.map(({ href, View, lead, takesOneOf }) => (
        <Route key={href} path={href}>
          <Page title="Audit" lead={lead} actions={lock}>
            <Tabs label="Views" tabs={Object.fromEntries(VIEWS.map((view) => [view.name, view.href]))} />
            <IfAllowed questions={takesOneOf.map((action) => ({ action }))}>
              <View />
            </IfAllowed>
            {dialog}
          </Page>
        </Route>
      ))}
      <Route path="/audit/recordings/:id">{({ id }) => <RecordingPage key={id} id={id} />}</Route>
      <Route component={NoSuchPage} />
    </Switch>
  );
}
