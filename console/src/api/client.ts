// Requests to the public API. The session cookie is the only credential, and no script can read it.

import type { Problem, TypedDocumentString } from '../gql/graphql';

export type Operation<Result, Variables> = TypedDocumentString<Result, Variables>;

export interface WireError {
  message: string;
  extensions?: { code?: string; problems?: Problem[] };
}

export class ApiError extends Error {
  readonly code: string;
  readonly problems: Problem[];

  constructor({ message, extensions }: WireError) {
    super(message);
    this.code = extensions?.code ?? 'UNAVAILABLE';
    this.problems = extensions?.problems ?? [];
  }
}

/** No answer came from Keelward itself, so nothing says whether it got the request. */
export class NoAnswer extends ApiError {}

export const hasCode = (error: unknown, code: string) => error instanceof ApiError && error.code === code;

const reach = (path: string, options: RequestInit) =>
  fetch(path, options).catch(() => {
    throw new NoAnswer({ message: 'Keelward cannot be reached' });
  });

type Answer = { errors?: WireError[] } | null;

const readAnswer = (response: Response) => response.json().catch(() => null) as Promise<Answer>;

function errorOf(response: Response, answer: Answer) {
  const sent = answer?.errors?.[0];
  if (sent) return new ApiError(sent);
  if (response.ok) return new NoAnswer({ message: 'the answer from Keelward could not be read' });
  const message = `the server answered with status ${response.status}`;
  // A proxy in front of Keelward says this when it has given up waiting.
  const isFromProxy = response.status === 502 || response.status === 504;
  return isFromProxy ? new NoAnswer({ message }) : new ApiError({ message });
}

/** Sends JSON and returns the answer's, or throws the first error in it. */
export async function exchange(method: string, path: string, body?: unknown, signal?: AbortSignal): Promise<unknown> {
  const headers = { 'content-type': 'application/json' };
  const response = await reach(path, { method, headers, body: JSON.stringify(body), signal });
  if (response.status === 204) return null;
  const answer = await readAnswer(response);
  if (!answer || !response.ok || answer.errors?.[0]) throw errorOf(response, answer);
  return answer;
}

/** Gets a body that is read as it comes, or throws the error that was sent in its place. */
export async function openBody(path: string, signal: AbortSignal): Promise<ReadableStream<Uint8Array<ArrayBuffer>>> {
  const response = await reach(path, { signal, cache: 'no-store' });
  if (!response.ok || !response.body) throw errorOf(response, await readAnswer(response));
  return response.body;
}

export async function request<Result, Variables>(
  operation: Operation<Result, Variables>,
  variables: NoInfer<Variables>,
  signal?: AbortSignal,
): Promise<Result> {
  const query = operation.toString();
  // The audit log records the name.
  const operationName = /^\s*(?:query|mutation) (\w+)/.exec(query)?.[1];
  const answer = await exchange('POST', '/graphql', { query, operationName, variables }, signal);
  return (answer as { data: Result }).data;
}

/** Follows a listing's cursor to its end. Each warning is kept once. */
export async function allPages<Item>(
  fetchPage: (after: string | null) => Promise<{ items: Item[]; next?: string | null; warnings?: string[] }>,
): Promise<{ items: Item[]; warnings: string[] }> {
  const items: Item[] = [];
  const warnings = new Set<string>();
  let after: string | null = null;
  do {
    const page = await fetchPage(after);
    items.push(...page.items);
    for (const warning of page.warnings ?? []) warnings.add(warning);
    after = page.next ?? null;
  } while (after);
  return { items, warnings: [...warnings] };
}
