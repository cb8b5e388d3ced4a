import {
  button,
  confirm,
  dialog,
  expect,
  expectAccessible,
  field,
  link,
  needsPods,
  row,
  test,
} from './support/fixtures.js';
import { apply, keelward, keelwardJson, kubectl, object } from './support/tools.js';

const POLLING = 'Refreshed every few seconds';

const inPayments = (...args) => kubectl('-n', 'payments', ...args);

test('a developer sees their own namespaces, and an SRE all of them', async ({ visit }) => {
  const began = new Date().toISOString();
  const ana = await visit('ana@acme.example', '/workloads');
  await expect(link(ana, 'checkout')).toBeVisible();
  await expect(link(ana, 'catalog')).toHaveCount(0);
  await expect(ana.getByText(POLLING)).toBeVisible();
  await expect(ana.getByText('This is a part of the cluster')).toBeVisible();
  await expect(field(ana, 'Namespace').getByRole('option')).toHaveText([
    'All that I can see',
    'payments',
    'payments-eu',
  ]);
  // The page asks before it tries, so an ordinary visit leaves no refusal in the audit log.
  const refusals = async () =>
    (await keelwardJson('audit', 'list', '--principal', 'ana@acme.example', '--outcome', 'refused', '--since', began))
      .length;
  expect(await refusals()).toBe(0);
  await ana.goto('/workloads?cluster=prod&namespace=storefront');
  await expect(ana.getByText('You do not have access to this')).toBeVisible();

  expect(await refusals()).toBeGreaterThan(0);

  const dee = await visit('dee@acme.example', '/workloads?cluster=prod&namespace=storefront');
  await expect(link(dee, 'catalog')).toBeVisible();
  await expect(dee.getByText('a part of the cluster')).toHaveCount(0);
});

test('a workload appears live, and is scaled, restarted and deleted', async ({ visit }) => {
  needsPods();
  const page = await visit('ana@acme.example', '/workloads?cluster=prod&namespace=payments');
  await expect(link(page, 'checkout')).toBeVisible();
  await inPayments('create', 'deployment', 'worker', '--image=localhost/busybox:lab');
  await expect(link(page, 'worker')).toBeVisible();
  expect(await page.getByText(POLLING).count()).toBe(0);
  await link(page, 'worker').click();
  await expect(page.getByText('1 of 1 ready')).toBeVisible();

  await button(page, 'Scale').click();
  await field(page, 'Replicas').fill('2');
  await button(dialog(page), 'Scale').click();
  await expect(row(page, 'worker-')).toHaveText([/Running/, /Running/]);
  await expect(row(page, 'checkout-')).toHaveCount(0);
  // Polling would show all of the above too, and hide a watch that is broken.
  expect(await page.getByText(POLLING).count()).toBe(0);

  await button(page, 'Scale').click();
  await field(page, 'Replicas').fill('0');
  await confirm(page, 'worker', 'Scale');
  await expect(page.getByText('0 of 0 ready')).toBeVisible();
  await link(page, 'Events').click();
  await expect(row(page, 'from 2 to 0')).toBeVisible();

  await button(page, 'Restart').click();
  await button(dialog(page), 'Restart').click();
  await expect.poll(() => inPayments('get', 'deployment', 'worker', '-o', 'yaml')).toContain('restartedAt');

  await button(page, 'Delete').click();
  await confirm(page, 'worker', 'Delete');
  await expect(link(page, 'checkout')).toBeVisible();
  await expect(link(page, 'worker')).toHaveCount(0);
  expect(await inPayments('get', 'deployments', '-o', 'name')).toBe('deployment.apps/checkout');
});

test('a restart takes its own action, which does not bring the right to scale', async ({ visit }) => {
  const RAE = 'rae@acme.example';
  const role = (...actions) =>
    object('Role', 'restarter', { rules: [{ name: 'run', actions: ['k8s/*/read', ...actions] }] });
  const binding = object('RoleBinding', 'restarter', {
    role: 'restarter',
    scope: '/acme/payments',
    subjects: { people: [RAE] },
  });
  const inEurope = (...args) => kubectl('-n', 'payments-eu', ...args);
  await inEurope('create', 'deployment', 'idle', '--image=localhost/busybox:lab', '--replicas=0');
  await apply([role(), binding], '--wait');
  const page = await visit(RAE, '/workloads/prod/payments-eu/Deployment/idle');
  await expect(button(page, 'Restart')).toHaveAttribute('title', /no binding gives \S+ k8s\/deployments\/restart/);
  await expect(button(page, 'Restart')).toBeDisabled();

  await apply([role('k8s/deployments/restart')], '--wait');
  await button(page, 'Restart').click();
  await button(dialog(page), 'Restart').click();
  await expect.poll(() => inEurope('get', 'deployment/idle', '-o', 'yaml')).toContain('restartedAt');
  await expect(button(page, 'Scale')).toBeDisabled();
  await keelward(['delete', 'rolebinding', 'restarter']);
  await keelward(['delete', 'role', 'restarter']);
  await inEurope('delete', 'deployment/idle');
});

test('a log streams as text, and draws few of its 10,000 lines', async ({ visit }, info) => {
  needsPods();
  const page = await visit('ana@acme.example', '/workloads/prod/payments/Deployment/checkout');
  await page.getByRole('link', { name: /^checkout-/ }).click();
  const log = page.getByRole('log');
  await expect(log).toContainText('listening on :8080');

  await inPayments('exec', 'deployment/checkout', '--', 'sh', '-c', '{ seq 10000; echo "<b>last</b>"; } >>/tmp/log');
  await expect(log.getByText('<b>last</b>')).toBeInViewport();
  await expect(page.getByText('10,000 lines')).toBeVisible();
  expect(await log.locator('pre').count()).toBeLessThan(100);
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('logs.png') });
  await field(page, 'Lines containing').fill('7777');
  await expect(log).toHaveText('7777');
});
