// Brings an admin to the setup page while the server lacks what that page makes.

import { useEffect } from 'react';
import { Link, useLocation } from 'wouter';
import { useGraph } from '../../api/cache';
import { useMe } from '../../api/session';
import { graphql } from '../../gql';
import { Notice } from '../../ui/states';
import { signsPeopleIn } from './setup';

// This is asked at each visit of an admin, so it reads no more than whether each thing exists.
const Existing = graphql(`
  query SetupExisting {
    clusters {
      name
    }
    providers: objects(kind: "IdentityProvider") {
      json
    }
    bindings: objects(kind: "RoleBinding") {
      builtIn
    }
  }
`);

const WAS_LED = 'keelward-was-led-to-setup';

export function SetupReminder() {
  const [, navigate] = useLocation();
  const { data } = useGraph(Existing, useMe()?.isAdmin ? {} : null, { gcTime: 0 });
  const lacking: string[] = [];
  if (data?.clusters.length === 0) lacking.push('cluster');
  if (data && !data.providers.some(signsPeopleIn)) lacking.push('identity provider');
  if (data?.bindings.every(({ builtIn }) => builtIn)) lacking.push('team with access');

  const isNewServer = lacking.length === 3;
  useEffect(() => {
    // Only once for each tab, or the page that shows this could never be opened.
    if (!isNewServer || sessionStorage.getItem(WAS_LED)) return;
    sessionStorage.setItem(WAS_LED, 'true');
    navigate('/start', { replace: true });
  }, [isNewServer, navigate]);

  if (lacking.length === 0) return null;
  return (
    <Notice tone="info">
      This server has no {new Intl.ListFormat('en', { type: 'disjunction' }).format(lacking)} yet.{' '}
      <Link href="/start">Set up Keelward</Link>
    </Notice>
  );
}
