// A request's own page, its warnings, extending it, and the sign-in that it takes.

import {
  action,
  button,
  dialog,
  expect,
  expectAccessible,
  field,
  link,
  PHONE,
  region,
  row,
  signInAtProvider,
  test,
  toasts,
} from './support/fixtures.js';
import { apply, keelward, lab, object, putAccount, tokenFor } from './support/tools.js';

const [REQUESTER, APPROVER] = ['pat@acme.example', 'quin@acme.example'];

const policy = (spec) =>
  object('AccessPolicy', 'upkeep', {
    role: 'keelward-builtin/apps-operator',
    scope: '/acme/payments',
    eligible: { people: [REQUESTER, 'rex@hq.acme.example'] },
    approvers: { people: [APPROVER, 'sue@hq.acme.example'] },
    maxDuration: '1h',
    ...spec,
  });

test.beforeAll(() => Promise.all([putAccount('rex', { mfa: true }), putAccount('sue', { mfa: true })]));
test.beforeEach(() => apply([policy()]));
// That also ends the requests which a test has left open.
test.afterEach(() => keelward(['delete', 'accesspolicy', 'upkeep']));

const request = async (who, ...args) => keelward(['request', ...args], '', await tokenFor(who));
const ask = async (reason, ...flags) =>
  JSON.parse(await request(REQUESTER, 'create', 'upkeep', '--reason', reason, ...flags, '-o', 'json')).id;

const main = (page) => page.getByRole('main');

async function signedInAs(visit, login, path, options) {
  const page = await visit(null, path, options);
  await signInAtProvider(page, 'Continue with Acme', login);
  return page;
}

test('a link leads through sign-in to that very request, which is still shown once it has ended', async ({ visit }) => {
  const id = await ask('the linked one', '--namespace', 'payments');
  await ask('another one', '--namespace', 'payments-eu');
  const sue = await signedInAs(visit, 'sue', `/requests?id=${id}`, PHONE);
  await expect(sue.getByRole('blockquote')).toHaveText(['the linked one']);
  await expectAccessible(sue);
  await action(sue, 'Approve').tap();

  await link(sue, 'See changes').tap();
  await button(dialog(sue), 'Close').tap();
  await expect(sue).toHaveURL(`/requests?id=${id}`);
  await request(REQUESTER, 'revoke', id, '--reason', 'all done');
  await expect(main(sue)).toContainText(/Revoked.*the linked one.*Ended by\s*pat@acme.example.*all done/);
  await expect(main(sue).getByRole('button')).toHaveCount(0);
  await link(sue, 'All requests').tap();
  await expect(region(sue, 'Waiting for you')).toContainText('another one');
});

test('a link says so when there is no request that its viewer may see', async ({ visit }) => {
  const id = await ask('not for everyone');
  const own = await visit(REQUESTER, `/requests?id=${id}`);
  await expect(action(own, 'Withdraw')).toBeVisible();
  await expect(action(own, 'Approve')).toBeDisabled();

  for (const page of [await visit('ben@acme.example', `/requests?id=${id}`), await visit('admin', '/requests?id=0')]) {
    await expect(page.getByText('There is no such request that you may see')).toBeVisible();
  }
});

test('a sign-in that was given up does not take the place of the next link', async ({ visit }) => {
  const page = await visit(null, '/requests?id=first');
  await page.context().route(`${lab().issuer}/favicon.ico`, (route) => route.fulfill({ status: 204 }));
  await link(page, 'Continue with Acme').click();
  await expect(page.getByLabel('Login')).toBeVisible();
  await page.goto('/requests?id=second');
  await signInAtProvider(page, 'Continue with Acme', 'sue');
  await expect(page.getByRole('heading', { name: 'Request for access' })).toBeVisible();
  await expect(page).toHaveURL('/requests?id=second');
});

async function askInConsole(page, reason) {
  await button(page, 'Request upkeep').click();
  await field(page, 'Reason').fill(reason);
  await button(page, 'Send request').click();
}

test('a request names its approvers, and asking again is shown to be the same request', async ({ visit }) => {
  const REPEATED = 'This is the request that you made at';
  const pat = await visit(REQUESTER, '/');
  await askInConsole(pat, 'the first time');
  await expect(region(pat, 'My requests and grants')).toContainText(/Can approve\s*quin@acme.example\s*sue@hq/);
  await expect(toasts(pat)).toContainText('Your request is waiting for approval');
  await expect(toasts(pat)).not.toContainText(REPEATED);

  await askInConsole(pat, 'the second time');
  await expect(toasts(pat)).toContainText(REPEATED);
  await expect(region(pat, 'My requests and grants').getByRole('blockquote')).toHaveText(['the first time']);
});

test('a deny that will blunt a grant is shown to its requester and to its approver', async ({ visit }) => {
  const BLUNTED = /RoleBinding default\/no-shells denies pat@acme.example .*k8s\/pods\/exec/;
  const deny = { deny: true, role: 'sensitive', scope: '/acme/payments', subjects: { people: [REQUESTER] } };
  await apply([object('RoleBinding', 'no-shells', deny)]);
  const pat = await visit(REQUESTER, '/');
  await askInConsole(pat, 'a shell');
  await expect(toasts(pat)).toContainText(BLUNTED);
  await expect(region(pat, 'My requests and grants')).toContainText(BLUNTED);
  const waiting = region(await visit(APPROVER, '/requests'), 'Waiting for you');
  await expect(waiting).toContainText(BLUNTED);

  await keelward(['delete', 'rolebinding', 'no-shells']);
  await expect(waiting).not.toContainText(BLUNTED);
  await expect(waiting).toContainText('a shell');
});

test('a grant is extended by its holder alone, and its approver sees that it is an extension', async ({
  visit,
}, info) => {
  const id = await ask('a long repair', '--duration', '10m');
  const quin = await visit(APPROVER, '/requests');
  const waiting = region(quin, 'Waiting for you');
  await expect(waiting).toContainText('a long repair');
  await expect(waiting).not.toContainText('Extension');
  await action(waiting, 'Approve').click();
  await expect(action(quin, 'Revoke')).toBeVisible();
  await expect(action(quin, 'Extend')).toHaveCount(0);

  const pat = await visit(REQUESTER, `/requests?id=${id}`);
  await action(pat, 'Extend').click();
  await field(pat, 'Reason').fill('it takes longer');
  await field(pat, 'Duration').fill('2h');
  await button(dialog(pat), 'Extend').click();
  await expect(dialog(pat).getByRole('alert')).toContainText('gives at most 1h');
  await expectAccessible(pat);
  await field(pat, 'Duration').fill('45m');
  await button(dialog(pat), 'Extend').click();
  await expect(toasts(pat)).toContainText('Your extension is waiting for approval');

  await expect(waiting).toContainText(/Extension.*it takes longer.*45m from approval/);
  await expect(link(waiting, 'The earlier grant')).toHaveAttribute('href', `/requests?id=${id}`);
  await quin.screenshot({ path: info.outputPath('extension.png') });
  await action(waiting, 'Approve').click();
  await expect(row(quin, 'a long repair')).toContainText('Extended');
  await link(pat, 'The later grant').click();
  await expect(main(pat)).toContainText(/Active.*it takes longer.*4[45]m \d+s left/);
});

test('asking, approving and extending each lead through a stronger sign-in, and back', async ({ visit }, info) => {
  await apply([policy({ signIn: { acr: 'mfa' } })]);
  const rex = await signedInAs(visit, 'rex', '/');
  await button(rex, 'Request upkeep').click();
  await expect(dialog(rex)).toContainText(/before you ask.*takes a sign-in of the strength mfa/);
  await expect(link(rex, 'Sign in again')).toHaveAttribute('href', '/auth/login?fresh=true&provider=acme&acr=mfa');
  await expect(button(rex, 'Send request')).toHaveCount(0);
  await expectAccessible(rex);
  await signInAtProvider(rex, 'Sign in again', 'rex');
  await askInConsole(rex, 'with a second factor');
  const href = await link(region(rex, 'My requests and grants'), 'upkeep').getAttribute('href');

  const sue = await signedInAs(visit, 'sue', href, PHONE);
  await expect(main(sue)).toContainText('You must sign in again before you approve');
  await expect(action(sue, 'Approve')).toBeDisabled();
  expect(await sue.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
  await sue.screenshot({ path: info.outputPath('sign-in-again.png'), fullPage: true });
  await signInAtProvider(sue, 'Sign in again', 'sue');
  await action(sue, 'Approve').tap();
  await expect(sue).toHaveURL(href);
  await expect(action(sue, 'Revoke')).toBeVisible();

  const weak = await signedInAs(visit, 'rex', href);
  await action(weak, 'Extend').click();
  await expect(dialog(weak)).toContainText('before you extend');
  await signInAtProvider(weak, 'Sign in again', 'rex');
  await action(weak, 'Extend').click();
  await button(dialog(weak), 'Extend').click();
  await expect(toasts(weak)).toContainText('Your extension is waiting for approval');
});

test('a sign-in that grows too old is explained, and denying takes no new one', async ({ visit }) => {
  const MAX_AGE_SECONDS = 10;
  await apply([policy({ signIn: { maxAge: `${MAX_AGE_SECONDS}s` } })]);
  const rex = await signedInAs(visit, 'rex', '/');
  // The lab's provider says when a sign-in was only if it is asked for a fresh one.
  await button(rex, 'Request upkeep').click();
  await signInAtProvider(rex, 'Sign in again', 'rex');
  await askInConsole(rex, 'in good time');
  await expect(region(rex, 'My requests and grants')).toBeVisible();
  const sue = await signedInAs(visit, 'sue', '/requests');
  await signInAtProvider(sue, 'Sign in again', 'sue');
  await expect(action(sue, 'Approve')).toBeVisible();

  // Nothing announces the moment, so the page learns of it from the refusal.
  await sue.waitForTimeout((MAX_AGE_SECONDS + 1) * 1000);
  await action(sue, 'Approve').click();
  await expect(main(sue)).toContainText(/before you approve.*within the last 10s/);
  await expect(link(sue, 'Sign in again')).toBeVisible();

  // An approver with a token has no provider of their own, and is offered the one that there is.
  const quin = await visit(APPROVER, '/requests');
  await expect(link(quin, 'Sign in again')).toHaveAttribute('href', '/auth/login?fresh=true&provider=acme');
  await action(quin, 'Deny').click();
  await button(dialog(quin), 'Deny').click();
  await expect(row(quin, 'in good time')).toContainText('Denied');
});
