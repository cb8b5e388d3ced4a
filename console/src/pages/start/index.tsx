// Leads a new server's first admin through a cluster, an identity provider and a first team.

import { Lock } from 'lucide-react';
import { Link } from 'wouter';
import { useMe } from '../../api/session';
import { useDialog } from '../../ui/Dialog';
import { Page } from '../../ui/Page';
import { Empty, Loaded, Loading, Notice } from '../../ui/states';
import { AddDialog } from '../clusters/AddDialog';
import { CorrectProviderDialog } from './CorrectProviderDialog';
import { ProviderDialog } from './ProviderDialog';
import { useSetup } from './setup';
import { ClusterStep, ProviderStep, TeamStep } from './steps';
import { TeamDialog } from './TeamDialog';

/** Who holds the token that a new server writes to `admin.token`. */
const FIRST_ADMIN = 'keelward:admin';

function Steps({ isFirstAdmin }: { isFirstAdmin: boolean }) {
  const [dialog, open] = useDialog();
  return (
    <>
      <Loaded from={useSetup()}>
        {(setup) => (
          <>
            <ClusterStep setup={setup} onAdd={() => open((close) => <AddDialog onClose={close} />)} />
            <ProviderStep
              setup={setup}
              onAdd={() => open((close) => <ProviderDialog onClose={close} />)}
              onCorrect={(provider) => open((close) => <CorrectProviderDialog provider={provider} onClose={close} />)}
            />
            <TeamStep setup={setup} onAdd={() => open((close) => <TeamDialog setup={setup} onClose={close} />)} />
            {isFirstAdmin && !setup.people.some(({ teams }) => teams.includes('admins')) && (
              <Notice tone="info">
                The token that you signed in with expires, and nobody in the team admins has signed in yet. Map a group
                to that team when you connect a provider, or list its members under{' '}
                <Link href="/policy/team">Teams</Link>.
              </Notice>
            )}
          </>
        )}
      </Loaded>
      {dialog}
    </>
  );
}

export default function Start() {
  const me = useMe();
  return (
    <Page title="Set up Keelward" lead="Three steps, and your first team can use kubectl.">
      {!me && <Loading />}
      {me?.isAdmin && <Steps isFirstAdmin={me.principal === FIRST_ADMIN} />}
      {me && !me.isAdmin && (
        <Empty icon={Lock} title="You do not have access to this">
          Only an admin can set up the server, and {me.principal} is not one.
        </Empty>
      )}
    </Page>
  );
}
