// Many simulated Kubernetes API servers on one loopback port.
//
//   node main.ts CERTIFICATE KEY
//
// Prints its address, and runs until stdin closes.
//
//   /clusters/NAME/...              the API of one cluster
//   POST /control/clusters          adds clusters, from {"NAME": [NAMESPACE, ...], ...}
//   GET  /control/writes            {"NAME": writes of RBAC objects, ...}
//   GET  /control/bound?subject=S   {"clusters": how many have a binding that names S}
//
// A request that it cannot serve is logged as `not simulated`.
import { constants } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createSecureServer, type Http2ServerRequest, type Http2ServerResponse } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { serveApi } from './api.ts';
import { Cluster } from './cluster.ts';
import { answer, type Exchange, readBody } from './http.ts';
import { ApiError, NotSimulated } from './objects.ts';

// Both as in kube-apiserver.
const STREAMS_PER_CONNECTION = 100;
const IDLE_TIMEOUT = 90_000;

const clusters = new Map<string, Cluster>();

async function serveControl(exchange: Exchange, path: string): Promise<void> {
  switch (`${exchange.request.method} ${path}`) {
    case 'POST /control/clusters': {
      const wanted = await readBody<Record<string, string[]>>(exchange);
      for (const [name, namespaces] of Object.entries(wanted)) clusters.set(name, new Cluster(namespaces));
      return answer(exchange, 201, {});
    }
    case 'GET /control/writes': {
      const writes = [...clusters].map(([name, cluster]) => [name, cluster.rbacWrites] as const);
      return answer(exchange, 200, Object.fromEntries(writes));
    }
    case 'GET /control/bound': {
      const subject = exchange.query.get('subject') ?? '';
      const bound = [...clusters.values()].filter((cluster) => cluster.binds(subject));
      return answer(exchange, 200, { clusters: bound.length });
    }
    default:
      throw new NotSimulated('this path');
  }
}

async function serve(request: Http2ServerRequest, response: Http2ServerResponse): Promise<void> {
  const url = new URL(request.url, 'https://127.0.0.1');
  const exchange = { request, response, query: url.searchParams };
  const [, name = '', path = ''] = /^\/clusters\/([^/]+)(\/.*)$/.exec(url.pathname) ?? [];
  const cluster = clusters.get(name);
  try {
    await (cluster ? serveApi(exchange, cluster, path) : serveControl(exchange, url.pathname));
  } catch (error) {
    if (error instanceof ApiError) return answer(exchange, error.code, error.toStatus());
    if (!(error instanceof NotSimulated)) throw error;
    console.error(`not simulated: ${error.message}, in ${request.method} ${request.url}`);
    answer(exchange, 501, new ApiError(501, 'NotImplemented', error.message).toStatus());
  }
}

const [certificate, key] = process.argv.slice(2);
if (certificate === undefined || key === undefined) {
  console.error('usage: node main.ts CERTIFICATE KEY');
  process.exit(2);
}
process.stdin.on('end', () => process.exit()).resume();

// Node.js itself answers `Expect: 100-continue`.
const server = createSecureServer({
  cert: readFileSync(certificate),
  key: readFileSync(key),
  allowHTTP1: true,
  noDelay: true,
  // The cheapest handshake, since a fleet opens ten thousand connections.
  ecdhCurve: 'X25519',
  secureOptions: constants.SSL_OP_NO_TICKET,
  settings: { maxConcurrentStreams: STREAMS_PER_CONNECTION },
});
Object.assign(server, { keepAliveTimeout: IDLE_TIMEOUT });
server.on('request', serve);
server.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }, () => {
  console.log(`simulating on 127.0.0.1:${(server.address() as AddressInfo).port}`);
});
