// Subscriptions, over one shared WebSocket.

import { createClient } from 'graphql-ws';
import { useEffect, useEffectEvent, useState } from 'react';
import { cache, SESSION_KEY } from './cache';
import { ApiError, type Operation, type WireError } from './client';

const FORBIDDEN = 4403;

export const socketUrl = (path: string) => location.origin.replace(/^http/, 'ws') + path;

// A subscription that is sent again replays its start, so each reader reconnects for itself, from a clean state.
const socket = createClient({ url: socketUrl('/graphqlws'), retryAttempts: 0, lazyCloseTimeout: 5_000 });

function toError(cause: unknown): ApiError {
  if (Array.isArray(cause)) return new ApiError(cause[0] as WireError);
  if (cause instanceof CloseEvent && cause.code === FORBIDDEN) {
    void cache.invalidateQueries({ queryKey: SESSION_KEY });
    return new ApiError({ message: cause.reason, extensions: { code: 'UNAUTHENTICATED' } });
  }
  return new ApiError({ message: 'the connection to Keelward was lost' });
}

/** Returns the function that stops it. `onEnd` is called at most once, and never after that. */
export function subscribe<Result, Variables>(
  operation: Operation<Result, Variables>,
  variables: NoInfer<Variables>,
  onItem: (item: Result) => void,
  onEnd: (error: ApiError | null) => void,
) {
  let isOver = false;
  const end = (error: ApiError | null) => {
    if (!isOver) onEnd(error);
    isOver = true;
  };
  const stop = socket.subscribe<Result>(
    { query: operation.toString(), variables: variables as Record<string, unknown> },
    {
      next: ({ data, errors }) => {
        if (errors) end(toError(errors));
        else if (data && !isOver) onItem(data);
      },
      error: (cause) => end(toError(cause)),
      complete: () => end(null),
    },
  );
  return () => {
    isOver = true;
    stop();
  };
}

export interface Stream<State> {
  state: State;
  isOver: boolean;
  error: ApiError | null;
  restart: () => void;
}

const BATCH_MS = 60;

/** Folds a subscription's items into a state, in batches, so that a burst costs one render. */
export function useStream<Result, Variables, State>(
  operation: Operation<Result, Variables>,
  variables: NoInfer<Variables> | null,
  initial: State,
  fold: (state: State, items: Result[]) => State,
): Stream<State> {
  const [attempt, setAttempt] = useState(0);
  const key = JSON.stringify([variables, attempt]);
  const fresh = { key, state: initial, isOver: false, error: null as ApiError | null };
  const [held, setHeld] = useState(fresh);

  const absorb = useEffectEvent((items: Result[], isOver: boolean, error: ApiError | null) => {
    setHeld((old) => ({ key, state: fold(old.key === key ? old.state : initial, items), isOver, error }));
  });

  useEffect(() => {
    const [wanted] = JSON.parse(key) as [Variables | null];
    if (wanted === null) return;
    const batch: Result[] = [];
    let timer: number | undefined;
    const flush = (isOver: boolean, error: ApiError | null) => {
      clearTimeout(timer);
      timer = undefined;
      absorb(batch.splice(0), isOver, error);
    };
    const collect = (item: Result) => {
      batch.push(item);
      timer ??= setTimeout(() => flush(false, null), BATCH_MS);
    };
    const stop = subscribe(operation, wanted, collect, (error) => flush(true, error));
    return () => {
      stop();
      clearTimeout(timer);
      setHeld((old) => ({ ...old, key: '' }));
    };
  }, [operation, key]);

  const { state, isOver, error } = held.key === key ? held : fresh;
  return { state, isOver, error, restart: () => setAttempt((count) => count + 1) };
}
