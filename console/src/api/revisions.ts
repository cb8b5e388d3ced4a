// Keeps every page current without polling: the server announces each change to policy, grants and locks.

import { useEffect, useState } from 'react';
import { graphql } from '../gql';
import { cache, refresh, SESSION_KEY } from './cache';
import { subscribe } from './live';

const Revisions = graphql(`
  subscription Revisions {
    revision
  }
`);

const SETTLE_MS = 250;
const RECONNECT_MS = 3_000;

/** False while the server cannot be heard, when what is on the screen may be out of date. */
export function useRevisions(): boolean {
  const [isConnected, setConnected] = useState(true);
  useEffect(() => {
    let settling: number | undefined;
    let reconnecting: number | undefined;
    const onRevision = () => {
      setConnected(true);
      // The first counts too: something may have changed since the page first asked.

      settling ??= setTimeout(() => {
        settling = undefined;
        void refresh();
      }, SETTLE_MS);
    };
    const listen = (): (() => void) =>
      subscribe(Revisions, {}, onRevision, () => {
        setConnected(false);
        // The cause may be that the session has ended or is suspended, which the server can put in words.
        void cache.invalidateQueries({ queryKey: SESSION_KEY }, { cancelRefetch: false });
        reconnecting = setTimeout(() => (stop = listen()), RECONNECT_MS);
      });
    let stop = listen();
    return () => {
      stop();
      clearTimeout(settling);
      clearTimeout(reconnecting);
    };
  }, []);
  return isConnected;
}
