// The command line, as the admin, for setting a scene and for checking what the console did.

import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';

export const repository = join(import.meta.dirname, '../../..');
export const data = (name) => join(import.meta.dirname, '../data', name);

/** What `lab.js` started. Workers are other processes, so it reaches them by the environment. */
export const lab = () => JSON.parse(process.env.KEELWARD_CONSOLE_LAB);

export function run(program, args, { input = '', env } = {}) {
  return new Promise((resolve, reject) => {
    const options = { env: { ...process.env, ...env }, maxBuffer: 64 << 20 };
    const child = execFile(program, args, options, (error, stdout) => (error ? reject(error) : resolve(stdout.trim())));
    // A program that reads nothing may be gone already.
    child.stdin.on('error', () => {}).end(input);
  });
}

export function keelward(args, input, token = lab().adminToken) {
  const { url, dir } = lab();
  const env = { KEELWARD_SERVER: url, KEELWARD_TOKEN: token, KEELWARD_CA_FILE: join(dir, 'server/ca.crt') };
  return run(process.env.KEELWARD_BIN, args, { input, env });
}

export const keelwardJson = async (...args) => JSON.parse(await keelward([...args, '-o', 'json']));

export const kubectl = (...args) =>
  run('kubectl', ['--kubeconfig', lab().kubeconfig, '--cache-dir', join(lab().dir, 'kubectl'), ...args]);

export const object = (kind, name, spec) => ({ apiVersion: 'keelward.dev/v1', kind, metadata: { name }, spec });

export const apply = (objects, ...flags) =>
  keelward(['apply', '-f', '-', ...flags], objects.map((one) => stringify(one)).join('---\n'));

export const tokenFor = (principal) => keelward(['token', 'create', '--for', principal]);

/** Someone's kubectl, through the gateway. Its `withInput` also takes what to send on stdin. */
export async function gatewayKubectl(principal, namespace) {
  const { dir } = lab();
  const { clusters } = parse(await keelward(['kubeconfig']));
  const connection = [
    '--kubeconfig=/dev/null',
    `--server=${clusters.find(({ name }) => name.includes('prod')).cluster.server}`,
    `--certificate-authority=${join(dir, 'server/ca.crt')}`,
    `--token=${await tokenFor(principal)}`,
    `--cache-dir=${join(dir, 'kubectl')}`,
    `--namespace=${namespace}`,
  ];
  const withInput = (input, ...args) => run('kubectl', [...connection, ...args], { input });
  return Object.assign((...args) => withInput('', ...args), { withInput });
}

export const podsCanRun = !process.env.KEELWARD_LAB_NO_NODE;

/** Makes or replaces the account of `LOGIN@hq.acme.example` at the lab's provider. */
export function putAccount(login, claims) {
  const body = JSON.stringify({ email: `${login}@hq.acme.example`, email_verified: true, groups: [], ...claims });
  return fetch(`${lab().issuer}/lab/accounts/${login}`, { method: 'PUT', body });
}
