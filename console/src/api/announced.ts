// Keeping an answer current with a subscription that only says when to ask again.

import { useEffect, useEffectEvent } from 'react';
import type { Operation } from './client';
import { subscribe } from './live';

const RECONNECT_MS = 3_000;

/**
 * Asks a query again at each item of a subscription, and when that ends. It reconnects until the variables are null.
 *
 * The query stays the only source of what is shown. Unlike a subscription's last item, it is also asked again when
 * the caller's rights change.
 */
export function useRefetchWhenAnnounced<Result, Variables>(
  query: { refetch: () => unknown },
  announcements: Operation<Result, Variables>,
  variables: NoInfer<Variables> | null,
) {
  const refetch = useEffectEvent(() => void query.refetch());
  const key = JSON.stringify(variables);
  useEffect(() => {
    const wanted = JSON.parse(key) as Variables | null;
    if (wanted === null) return;
    let reconnecting: number | undefined;
    const listen = (): (() => void) =>
      subscribe(
        announcements,
        wanted,
        () => refetch(),
        () => {
          refetch();
          reconnecting = setTimeout(() => (stop = listen()), RECONNECT_MS);
        },
      );
    let stop = listen();
    return () => {
      stop();
      clearTimeout(reconnecting);
    };
  }, [announcements, key]);
}
