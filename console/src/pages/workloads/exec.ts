// A shell over Kubernetes' WebSocket protocol, through the gateway, as kubectl would open it.

import { request } from '../../api/client';
import { socketUrl } from '../../api/live';
import { graphql } from '../../gql';
import { path, sentence } from '../../lib/text';
import type { Located } from './resource';

const TerminalToken = graphql(`
  mutation TerminalToken($cluster: String!, $namespace: String!, $name: String!) {
    terminalToken(cluster: $cluster, namespace: $namespace, pod: $name)
  }
`);

/** The first byte of every message. */
const CHANNEL = { stdin: 0, stdout: 1, stderr: 2, status: 3, resize: 4 };

/**
 * A browser splits a long message into frames, and the cluster takes each frame for a message, whose first byte names
 * a channel. So all but the first frame would be lost. Messages of this size are not split.
 */
const MOST_MESSAGE_BYTES = 16 * 1024;

const SHELL = [
  '/bin/sh',
  '-c',
  'export TERM=xterm-256color; if command -v bash >/dev/null; then exec bash; else exec sh; fi',
];

export type Container = Located & { container: string };

export interface Listener {
  onOpen: () => void;
  onOutput: (bytes: Uint8Array) => void;
  onEnd: (why: string) => void;
}

export interface Shell {
  type: (text: string) => void;
  resize: (columns: number, rows: number) => void;
  close: () => void;
}

/** A browser cannot set a header on a WebSocket, so the token travels as a subprotocol. */
function bearerProtocol(token: string) {
  const encoded = btoa(token).replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '');
  return `base64url.bearer.authorization.k8s.io.${encoded}`;
}

/** Kubernetes' last word on a shell, or the gateway's. */
interface Status {
  status?: string;
  message?: string;
  details?: { causes?: { reason?: string; message?: string }[] };
}

function describeEnd(body: Uint8Array): string {
  let end: Status;
  try {
    end = JSON.parse(new TextDecoder().decode(body)) as Status;
  } catch {
    return 'The shell has ended, and the reason that the cluster gave cannot be read.';
  }
  if (end.status === 'Success') return 'The shell has exited.';
  const exitCode = end.details?.causes?.find(({ reason }) => reason === 'ExitCode')?.message;
  if (exitCode === '137') return 'The shell was killed (status 137), as happens when its container stops.';
  if (exitCode) return `The shell has exited with status ${exitCode}.`;
  if (end.message?.includes('"/bin/sh"')) return 'The shell did not start, because this container cannot run /bin/sh.';
  return sentence(end.message ?? 'the shell has ended.');
}

export async function openShell(
  { cluster, namespace, name, container }: Container,
  listener: Listener,
): Promise<Shell> {
  const { terminalToken } = await request(TerminalToken, { cluster, namespace, name });
  const query = new URLSearchParams({ container, stdin: 'true', stdout: 'true', tty: 'true' });
  for (const word of SHELL) query.append('command', word);
  const address = path`/k8s/${cluster}/api/v1/namespaces/${namespace}/pods/${name}/exec?` + query.toString();
  const socket = new WebSocket(socketUrl(address), ['v4.channel.k8s.io', bearerProtocol(terminalToken)]);
  socket.binaryType = 'arraybuffer';

  let why = 'The session did not open. The container may not be running, or a required recording could not be stored.';
  socket.onopen = () => {
    why = 'The session was cut: Keelward ended it, or the connection was lost.';
    listener.onOpen();
  };
  socket.onmessage = ({ data }: MessageEvent<ArrayBuffer>) => {
    const bytes = new Uint8Array(data);
    const body = bytes.subarray(1);
    if (bytes[0] === CHANNEL.stdout || bytes[0] === CHANNEL.stderr) listener.onOutput(body);
    if (bytes[0] === CHANNEL.status && body.length > 0) why = describeEnd(body);
  };
  socket.onclose = () => listener.onEnd(why);

  const send = (channel: number, text: string) => {
    if (socket.readyState !== WebSocket.OPEN) return;
    const bytes = new TextEncoder().encode(text);
    for (let start = 0; start < bytes.length; start += MOST_MESSAGE_BYTES) {
      socket.send(Uint8Array.of(channel, ...bytes.subarray(start, start + MOST_MESSAGE_BYTES)));
    }
  };
  return {
    type: (text) => send(CHANNEL.stdin, text),
    resize: (Width, Height) => send(CHANNEL.resize, JSON.stringify({ Width, Height })),
    close: () => {
      socket.onclose = socket.onmessage = null;
      socket.close();
    },
  };
}
