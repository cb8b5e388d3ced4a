// Signing in and out.

import { useQuery } from '@tanstack/react-query';
import { graphql } from '../gql';
import { cache, SESSION_KEY, useGraph } from './cache';
import { exchange } from './client';

export interface Session {
  signedIn: boolean;
  /** Why the browser's session does not work. In a provider's outage it is only suspended, and `signedIn` stays true. */
  reason: string | null;
  providers: { name: string; displayName: string | null }[];
}

const PATH = '/auth/session';
const RETURN_TO = 'keelward-return-to';

const SUSPENDED_POLL_MS = 5_000;

export const useSession = () =>
  useQuery({
    queryKey: SESSION_KEY,
    queryFn: () => exchange('GET', PATH) as Promise<Session>,
    // Nothing announces the end of an outage.
    refetchInterval: ({ state }) => (state.data?.signedIn && state.data.reason ? SUSPENDED_POLL_MS : false),
  });

export async function signIn(token: string) {
  await exchange('POST', PATH, { token });
  await cache.resetQueries();
}

/** A fresh page keeps nothing of the last person: no cached answer, socket or terminal. */
export async function signOut(beforeLeaving: () => void) {
  await exchange('DELETE', PATH);
  beforeLeaving();
  location.assign('/');
}

/** Single sign-on always comes back to `/`, so a link to a request would otherwise be lost. */
export const rememberPlace = () => sessionStorage.setItem(RETURN_TO, location.pathname + location.search);

/** Finishes a sign-in that came by the address. Resolves to the reason if it failed. */
export async function arrive(): Promise<Error | null> {
  const place = sessionStorage.getItem(RETURN_TO);
  sessionStorage.removeItem(RETURN_TO);
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  if (!token) {
    // A sign-in that was given up leaves its place behind, which must not replace the next link that is opened.
    if (place && location.pathname === '/') history.replaceState(null, '', location.origin + place);
    return null;
  }
  history.replaceState(null, '', location.origin + location.pathname + location.search);
  return signIn(token).then(
    () => null,
    (error: unknown) => error as Error,
  );
}

const MeQuery = graphql(`
  query Me {
    me {
      principal
      teams
      isAdmin
      serverUrl
      serverVersion
    }
  }
`);

export const useMe = () => useGraph(MeQuery, {}).data?.me;
