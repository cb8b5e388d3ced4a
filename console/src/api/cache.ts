// What the console remembers of the server's answers, and the hooks that read and change through it.

import {
  MutationCache,
  QueryCache,
  QueryClient,
  skipToken,
  useMutation,
  useQuery,
  type QueryKey,
} from '@tanstack/react-query';
import { ApiError, hasCode, NoAnswer, request, type Operation } from './client';

export const SESSION_KEY = ['session'];

function noticeSignOut(error: Error) {
  if (hasCode(error, 'UNAUTHENTICATED')) void cache.invalidateQueries({ queryKey: SESSION_KEY });
}

/** Asks again for everything on the screen, since one change of policy can alter any answer. */
export async function refresh() {
  const filter = { predicate: ({ queryKey }: { queryKey: QueryKey }) => queryKey[0] !== SESSION_KEY[0] };
  // An answer on its way may predate the change. Cancelling it could starve a slow page, so it is asked for twice.
  const rounds = cache.isFetching(filter) > 0 ? 2 : 1;
  for (let round = 0; round < rounds; round++) await cache.invalidateQueries(filter, { cancelRefetch: false });
}

/** Polling stops at a refusal, since each one is audited. The next change of policy asks again. */
export const pollEvery = (milliseconds: number | false) => (query: { state: { error: Error | null } }) =>
  !hasCode(query.state.error, 'FORBIDDEN') && milliseconds;

/**
 * Options for an answer that is costly, or audited as a look at something secret. A new revision does not ask for it
 * again, so put `useIsRefused` in its key: it must still go when the right to it ends.
 */
export const ASK_ONCE = { staleTime: 'static', gcTime: 0 } as const;

export const cache: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: noticeSignOut }),
  mutationCache: new MutationCache({ onError: noticeSignOut }),
  defaultOptions: {
    // The server may be on this machine, so being offline says nothing about reaching it.
    queries: {
      networkMode: 'always',
      staleTime: 5_000,
      retry: (failures, error) => failures < 1 && hasCode(error, 'UNAVAILABLE'),
    },
    // Variables can hold a kubeconfig or Helm values, which must not outlive their dialog.
    mutations: { networkMode: 'always', gcTime: 0 },
  },
});

/** Reads from the API. With null for variables, it waits. */
export function useGraph<Result, Variables>(
  operation: Operation<Result, Variables>,
  variables: NoInfer<Variables> | null,
  { refetchInterval, ...options }: { refetchInterval?: number; gcTime?: number } = {},
) {
  return useQuery({
    queryKey: [operation.toString(), variables],
    queryFn: variables === null ? skipToken : ({ signal }) => request(operation, variables, signal),
    refetchInterval: pollEvery(refetchInterval ?? false),
    ...options,
  });
}

/** Reads only when told to: for answers that are costly, or audited as a look at something secret. */
export function useOnDemand<Result, Variables>(operation: Operation<Result, Variables>) {
  return useMutation({ mutationFn: (variables: Variables) => request(operation, variables) });
}

/** A change whose answer was lost may have been made all the same. */
export function doubtLostAnswer(error: unknown): never {
  if (!(error instanceof NoAnswer)) throw error;
  throw new ApiError({ message: error.message, extensions: { code: 'OUTCOME_UNKNOWN' } });
}

/** Changes something, and then asks again for what is on the screen. Show its error with `ErrorNotice`. */
export function useChange<Result, Variables>(
  operation: Operation<Result, Variables>,
  onDone?: (result: Result) => void,
) {
  return useMutation({
    mutationFn: (variables: Variables) => request(operation, variables).catch(doubtLostAnswer),
    onSuccess: (result) => {
      onDone?.(result);
      void refresh();
    },
    onError: (error) => {
      // A refusal shows that the page is out of date. A sign-in, for one, grows too old without any revision.
      if (hasCode(error, 'FORBIDDEN') || hasCode(error, 'OUTCOME_UNKNOWN')) void refresh();
    },
  });
}
