// Pods and Deployments that are not well, and shells that outlast what they were opened on.

import { createHash } from 'node:crypto';
import { button, dialog, expect, expectAccessible, field, link, needsPods, row, test } from './support/fixtures.js';
import { apply, data, keelward, kubectl, object, podsCanRun } from './support/tools.js';

const ANA = 'ana@acme.example';
const PAT = 'pat@acme.example';
const PLACE = '/workloads/prod/payments-eu';
const PODS = ['-f', data('broken-pods.yaml'), '-f', data('healthy-pod.yaml')];
const DEPLOYMENTS = ['-f', data('overlapping.yaml')];

const inEurope = (...args) => kubectl('-n', 'payments-eu', ...args);
const untilHealthy = () => inEurope('wait', '--for=condition=Ready', 'pod/healthy', '--timeout=60s');

const givePat = (...actions) =>
  apply(
    [
      object('Role', 'pat', { rules: [{ name: 'work', actions }] }),
      object('RoleBinding', 'pat', { role: 'pat', scope: '/acme/payments', subjects: { people: [PAT] } }),
    ],
    '--wait',
  );

test.beforeAll(async () => {
  await inEurope('apply', ...DEPLOYMENTS, ...(podsCanRun ? PODS : []));
  await givePat('k8s/pods/read', 'k8s/deployments/read', 'k8s/events/read');
});

test.afterAll(async () => {
  await inEurope('delete', '--ignore-not-found', ...DEPLOYMENTS, ...PODS);
  await keelward(['delete', 'rolebinding', 'pat']);
  await keelward(['delete', 'role', 'pat']);
});

test('a Deployment shows its own pods, its ReplicaSets’ events and its YAML as it is now', async ({ visit }) => {
  const page = await visit(ANA, `${PLACE}/Deployment/front`);
  const pat = await visit(PAT, `${PLACE}/Deployment/front`);
  await expect(row(pat, 'canary-')).toBeVisible();
  await expect(pat.getByText('some may belong to something else')).toBeVisible();
  await expect(row(page, 'front-')).toBeVisible();
  await expect(row(page, 'canary-')).toHaveCount(0);

  await link(page, 'YAML').click();
  const yaml = page.getByRole('textbox', { name: 'front.yaml' });
  await expect(yaml).toContainText('kind: Deployment');
  await inEurope('annotate', 'deployment/front', 'note=added-later');
  await expect(yaml).toContainText('added-later');

  await link(page, 'Events').click();
  await expect(row(page, 'ScalingReplicaSet')).toBeVisible();
  await inEurope('patch', 'deployment/front', '-p', '{"spec":{"template":{"spec":{"priorityClassName":"missing"}}}}');
  await expect(row(page, 'FailedCreate').first()).toContainText('ReplicaSet/front-');
  await expect(row(page, 'canary')).toHaveCount(0);
  await link(pat, 'Events').click();
  await expect(pat.getByText('The events of its ReplicaSets')).toBeVisible();
});

test('a paused Deployment is not restarted, and a scale with no answer is not called a failure', async ({ visit }) => {
  const page = await visit(ANA, `${PLACE}/Deployment/canary`);
  await inEurope('rollout', 'pause', 'deployment/canary');
  await expect(page.getByText('Paused', { exact: true })).toBeVisible();
  await button(page, 'Restart').click();
  await expect(dialog(page)).toContainText('a restart would replace no pod');
  await expect(button(dialog(page), 'Restart')).toBeDisabled();
  await button(page, 'Cancel').click();

  await inEurope('rollout', 'resume', 'deployment/canary');
  await expect(page.getByText('Paused', { exact: true })).toHaveCount(0);
  await button(page, 'Restart').click();
  await button(dialog(page), 'Restart').click();
  await expect(page.getByText('Restarting canary')).toBeVisible();

  // The scale is made, and its answer is replaced by the one that a cluster's silence gives.
  await page.route('**/graphql', async (route) => {
    if (route.request().postDataJSON().operationName !== 'Scale') return route.continue();
    await route.fetch();
    const error = { message: 'the cluster did not answer', extensions: { code: 'OUTCOME_UNKNOWN' } };
    return route.fulfill({ json: { errors: [error] } });
  });
  await button(page, 'Scale').click();
  await field(page, 'Replicas').fill('2');
  await button(dialog(page), 'Scale').click();
  await expect(dialog(page)).toContainText('It is not known whether this took effect');
  await expect(page.getByText('0 of 2 ready')).toBeVisible();
});

test('a full log stands still while Follow is off', async ({ visit }) => {
  needsPods();
  await untilHealthy();
  const page = await visit(ANA, `${PLACE}/Pod/healthy`);
  const line = (text) => page.getByRole('log').getByText(text, { exact: true });
  await expect(line('10000')).toBeInViewport();
  await field(page, 'Follow').uncheck();
  await inEurope('exec', 'healthy', '--', 'sh', '-c', 'seq 10001 10500 >>/tmp/log');
  await expect(page.getByText('500 newer')).toBeVisible();
  await expect(line('10000')).toBeInViewport();
  await field(page, 'Follow').check();
  await expect(line('10500')).toBeInViewport();
});

test('a shell takes a large paste and outlasts a tab, and its screen outlasts its pod and its right', async ({
  visit,
}, info) => {
  needsPods();
  await untilHealthy();
  await givePat('k8s/pods/read', 'k8s/pods/exec');
  const page = await visit(PAT, `${PLACE}/Pod/healthy/terminal`);
  const screen = page.getByRole('group', { name: 'Terminal in app' }).locator('.xterm-rows');
  const open = async () => {
    await button(page, 'Open terminal').click();
    await expect(page.getByText('Connected', { exact: true })).toBeVisible();
  };
  await open();
  await page.keyboard.type('kept=$((6 * 7)); stty -echo; echo "ready $kept"; sha1sum; stty echo\n');
  await expect(screen).toContainText('ready 42');
  const pasted = Array.from({ length: 4_000 }, (_, index) => `${index} ${'é'.repeat(40)}\n`).join('');
  await page.locator('.xterm textarea').evaluate((input, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData('text/plain', text);
    input.dispatchEvent(new ClipboardEvent('paste', { clipboardData }));
  }, pasted);
  await page.keyboard.press('Control+d');
  await expect(screen).toContainText(createHash('sha1').update(pasted).digest('hex'));

  await link(page, 'YAML').click();
  await expect(page.getByRole('textbox', { name: 'healthy.yaml' })).toBeVisible();
  await link(page, 'Terminal').click();
  await page.locator('.xterm').click();
  await page.keyboard.type('echo "still $kept"\n');
  await expect(screen).toContainText('still 42');

  await inEurope('delete', 'pod/healthy');
  await expect(page.getByText('This pod has been deleted')).toBeVisible();
  await expect(screen).toContainText('still 42');
  await inEurope('apply', '-f', data('healthy-pod.yaml'));
  await expect(page.getByText('replaced by a new one of the same name')).toBeVisible();
  await untilHealthy();
  await open();
  await expect(screen).toContainText(/still 42.*A new shell/);

  await givePat('k8s/events/read');
  await expect(page.getByText('the shell was closed: no binding gives')).toBeVisible();
  await expect(page.getByText('You do not have access to this')).toBeVisible();
  await expect(screen).toContainText('still 42');
  await page.screenshot({ path: info.outputPath('ended.png'), fullPage: true });
});

test('only a healthy pod is green, and every container’s log can be read', async ({ visit }, info) => {
  needsPods();
  const page = await visit(ANA, '/workloads/pods?cluster=prod&namespace=payments-eu');
  const status = (name) => row(page, name).locator('.badge');
  await expect(status('bad-init')).toHaveText(/^Init:(Error|CrashLoopBackOff)$/);
  await expect(status('unready')).toHaveText('Running, not ready');
  await expect(status('crashed-once')).toHaveText('Running, restarted');
  await expect(page.getByRole('row').filter({ has: page.locator('.badge.good') })).toHaveText([/^healthy/]);

  const log = page.getByRole('log');
  await link(page, 'bad-init').click();
  await field(page, 'Container').selectOption('migrate (init)');
  await expect(log).toHaveText('no database');

  await link(page, 'Pods').click();
  await link(page, 'crashed-once').click();
  await expect(log).toHaveText('second life');
  await field(page, 'Previous container').check();
  await expect(log).toHaveText('first life');
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('previous.png') });
  await field(page, 'Previous container').uncheck();

  await inEurope('debug', 'crashed-once', '-c', 'probe', '--image=localhost/busybox:lab', '--', 'echo', 'looked in');
  await expect.poll(() => inEurope('logs', 'crashed-once', '-c', 'probe').catch(String)).toBe('looked in');
  await field(page, 'Container').selectOption('probe (ephemeral)');
  await expect(log).toHaveText('looked in');
});
