import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'yaml';
import {
  action,
  button,
  dialog,
  expect,
  expectAccessible,
  field,
  link,
  needsPods,
  PHONE,
  region,
  row,
  saved,
  test,
} from './support/fixtures.js';
import { keelward, run, tokenFor } from './support/tools.js';

const MARKUP = '<img src=x onerror=alert(1)> checkout hangs';

test('a shell is requested, approved from a phone, used, and cut by revocation', async ({ visit }, info) => {
  needsPods();
  const ana = await visit('ana@acme.example', '/workloads/pods?cluster=prod&namespace=payments');
  const dee = await visit('dee@acme.example', '/requests', PHONE);
  await expect(dee.getByText('Nothing needs your answer')).toBeVisible();

  await ana.getByRole('link', { name: /^checkout-/ }).click();
  await link(ana, 'Terminal').click();
  await expect(ana.getByText('no binding gives ana@acme.example k8s/pods/exec')).toBeVisible();
  await expect(button(ana, 'Open terminal')).toHaveCount(0);
  await button(ana, 'Request payments-shell').click();
  await field(ana, 'Reason').fill(MARKUP);
  await field(ana, 'Duration').fill('2h');
  await button(ana, 'Send request').click();
  await expect(dialog(ana).getByRole('alert')).toContainText('gives at most 1h');
  await expectAccessible(ana);
  await field(ana, 'Duration').fill('30m');
  await button(ana, 'Send request').click();
  await expect(ana.getByText('payments-shell is waiting for approval')).toBeVisible();

  // Neither page is reloaded: each learns of the other's step from the server.
  const waiting = region(dee, 'Waiting for you');
  await expect(waiting.getByRole('blockquote')).toHaveText(MARKUP);
  await expect(waiting).toContainText('apps-operator');
  await expect(waiting).toContainText('cluster prod, namespace payments');
  expect(await dee.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
  await expectAccessible(dee);
  await dee.screenshot({ path: info.outputPath('approval.png') });
  await action(waiting, 'Approve').tap();
  await expect(region(dee, 'Active grants')).toContainText(/(29|30)m \d+s left/);

  await button(ana, 'Open terminal').click();
  await expect(ana.getByText('Connected', { exact: true })).toBeVisible();
  const screen = ana.getByRole('group', { name: 'Terminal in app' });
  await ana.keyboard.type('echo "$((6 * 7)) on $(hostname)"\n');
  await expect(screen).toContainText('42 on checkout-');
  await ana.keyboard.type('echo "width $(stty size | cut -d" " -f2)"\n');
  await expect(screen).toContainText(/width 1\d\d/);
  await expectAccessible(ana);
  await ana.screenshot({ path: info.outputPath('terminal.png') });

  await action(dee, 'Revoke').tap();
  await field(dee, 'Reason').fill('incident closed');
  await button(dialog(dee), 'Revoke').tap();
  await expect(ana.getByText('the shell was closed: dee@acme.example revoked your grant')).toBeVisible();
  await expect(button(ana, 'Request payments-shell')).toBeVisible();
  await expect(row(dee, 'incident closed')).toContainText('Revoked');
  await link(row(dee, 'incident closed'), 'See changes').tap();
  await expect(row(dialog(dee), 'exec pods checkout-')).toContainText(/\/bin\/sh.*Could outlive it/);
});

test('a request is denied by an approver, and never answered by its requester', async ({ visit }) => {
  const ben = await visit('ben@acme.example', '/');
  await expect(row(ben, 'payments-developers')).toContainText('/acme/payments');
  await button(ben, 'Request payments-shell').click();
  await field(ben, 'Reason').fill('curious');
  await button(ben, 'Send request').click();
  await expect(action(region(ben, 'My requests and grants'), 'Withdraw')).toBeVisible();
  await expect(action(ben, 'Approve')).toHaveAttribute('title', 'Nobody may answer their own request.');

  const dee = await visit('dee@acme.example', '/requests');
  await expect(action(dee, 'Approve')).toBeVisible();
  await action(dee, 'Deny').click();
  await field(dee, 'Reason').fill('read the logs first');
  await button(dialog(dee), 'Deny').click();

  await expect(region(ben, 'Recently ended')).toContainText(/Denied.*Ended by\s*dee@acme.example.*read the logs first/);
  await link(ben, 'Requests').click();
  await expect(row(ben, 'read the logs first')).toContainText('Denied');
});

test('a grant that expires leaves the page by itself', async ({ visit }) => {
  const dee = await visit('dee@acme.example', '/requests');
  const ben = await visit('ben@acme.example', '/');
  await button(ben, 'Request payments-shell').click();
  await field(ben, 'Reason').fill('a moment');
  await field(ben, 'Duration').fill('2s');
  await button(ben, 'Send request').click();
  await expect(region(ben, 'My requests and grants')).toBeVisible();
  await action(dee, 'Approve').click();
  await expect(row(dee, 'a moment')).toContainText('Expired');
  await expect(region(ben, 'My requests and grants')).toHaveCount(0);
});

test('the kubeconfig is the one that the command line prints', async ({ visit }) => {
  const page = await visit('admin', '/');
  await button(page, 'Kubeconfig').click();
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Download').click()]);
  const [shown, printed] = [
    parse(await readFile(await download.path(), 'utf8')),
    parse(await keelward(['kubeconfig'])),
  ];
  expect(shown.clusters).toEqual(printed.clusters);
  expect(shown.users[0].user).toEqual({ exec: expect.objectContaining({ command: 'keelward' }) });
  await expectAccessible(page);
});

test('the command of the kubeconfig dialog signs in, with the authority that it offers', async ({ visit }, info) => {
  const page = await visit('ana@acme.example', '/');
  await button(page, 'Kubeconfig').click();
  const shown = await dialog(page)
    .getByText(/^keelward login/)
    .textContent();

  const home = info.outputPath('home');
  await mkdir(home);
  await writeFile(join(home, 'token'), await tokenFor('ana@acme.example'));
  const env = { HOME: home, KEELWARD_CONFIG_DIR: home, KUBECONFIG: join(home, 'kubeconfig') };
  const logIn = (command) =>
    run('sh', ['-c', `cd && keelward() { "$KEELWARD_BIN" "$@"; } && ${command} --token-file token`], { env });
  await expect(logIn(shown.replace(/ --ca-file \S+/, ''))).rejects.toThrow(/certificate/i);

  const authority = await saved(page, 'Download the certificate authority');
  await writeFile(join(home, authority.name), authority.text);
  await logIn(shown);
  expect(await readFile(env.KUBECONFIG, 'utf8')).toContain('/k8s/prod');
});
