// Reading requests and answering them, in the same way over HTTP/1.1 and HTTP/2.
import type { Http2ServerRequest, Http2ServerResponse } from 'node:http2';
import { text } from 'node:stream/consumers';
import { ApiError, NotSimulated } from './objects.ts';

const DEFAULT_TIMEOUT = '60s';

export interface Exchange {
  request: Http2ServerRequest;
  response: Http2ServerResponse;
  query: URLSearchParams;
}

export function answer({ response }: Exchange, code: number, body: object): void {
  const data = JSON.stringify(body);
  response.writeHead(code, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(data) });
  response.end(data);
}

/** The request's JSON, or `{}` if it has no body. A body that comes after the `timeout` parameter is not acted on. */
export async function readBody<T>({ request, query }: Exchange): Promise<T> {
  const deadline = performance.now() + millisecondsOf(query.get('timeout') ?? DEFAULT_TIMEOUT);
  let body: string;
  try {
    body = await text(request);
  } catch {
    throw new ApiError(400, 'BadRequest', 'the client left before it had sent its request');
  }
  if (performance.now() > deadline) throw new ApiError(504, 'Timeout', 'request did not complete within its timeout');
  return JSON.parse(body || '{}') as T;
}

function millisecondsOf(duration: string): number {
  const [, amount, unit] = /^([\d.]+)(ms|s)$/.exec(duration) ?? [];
  if (amount === undefined) throw new NotSimulated(`the duration ${duration}`);
  return Number(amount) * (unit === 's' ? 1000 : 1);
}
