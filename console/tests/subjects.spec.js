import { button, dialog, expect, expectAccessible, field, link, row, test } from './support/fixtures.js';
import { apply, keelward, keelwardJson, object, tokenFor } from './support/tools.js';

const REVEAL = 'action=k8s/secrets/reveal&cluster=prod&namespace=payments';

const lanes = (page) => page.getByRole('figure', { name: 'Path of the decision' }).getByRole('listitem');
const verdict = (page) => page.getByRole('status').getByRole('heading');

test('a deny is explained as a path, beside the allow that it overrides', async ({ visit }) => {
  const page = await visit('admin', '/subjects');
  await field(page, 'Principal').fill('cy@contractor.example');
  await field(page, 'Action').fill('k8s/secrets/reveal');
  await field(page, 'Namespace').fill('payments');
  await expect(lanes(page)).toHaveText([
    /Team\s*contractors.*no-contractor-secrets.*sensitive.*rule secrets-and-shells.*Denies/,
    /Team\s*payments.*payments-developers.*developer.*Overridden/,
  ]);
  await expect(verdict(page)).toHaveText(/^Denied/);
  await expectAccessible(page);

  await field(page, 'Principal').fill('ana@acme.example');
  await expect(verdict(page)).toHaveText('Allowed');
  await expect(lanes(page)).toHaveText([/payments-developers.*Allows/]);

  await field(page, 'Namespace').fill('storefront');
  await expect(verdict(page)).toHaveText('Not allowed');
  await expect(page.getByText('it has the action, but only in /acme/payments')).toBeVisible();
});

test('anyone may ask about themselves, and only a reviewer about others', async ({ visit }) => {
  const page = await visit('cy@contractor.example', `/subjects?${REVEAL}`);
  await expect(verdict(page)).toHaveText(/^Denied/);
  await field(page, 'Principal').fill('ana@acme.example');
  await expect(page.getByText('You do not have access to this')).toBeVisible();
  await expect(lanes(page)).toHaveCount(0);
});

test('who-can and the matrix lead to the explanation', async ({ visit }) => {
  const page = await visit('admin', `/subjects/who-can?${REVEAL}`);
  await expect(row(page, 'ana@acme.example')).toContainText('Allowed');
  await expect(row(page, 'cy@contractor.example')).toContainText('Indirectly');
  await expect(row(page, 'eve@acme.example')).toHaveCount(0);

  await link(page, 'Matrix').click();
  await field(page, 'Action').selectOption('k8s/pods/exec');
  for (const cell of [
    'payments in payments: May ask',
    'payments in storefront: No access',
    'sre in storefront: Allowed',
  ]) {
    await expect(link(page, cell)).toBeVisible();
  }
  await link(page, 'contractors in payments: Denied').click();
  await expect(lanes(page)).toHaveText([/no-contractor-secrets.*Denies/]);
});

test('browsing what one may not see puts no refusal in the log', async ({ visit }) => {
  const who = 'browser@acme.example';
  await apply([
    object('Role', 'log-alone', { rules: [{ name: 'log', actions: ['platform/audit/read'] }] }),
    object('RoleBinding', 'log-alone', { role: 'log-alone', subjects: { people: [who] } }),
  ]);
  const page = await visit(who, '/');
  await button(page, 'Kubeconfig').click();
  await expect(dialog(page)).toContainText('You have no right in any cluster yet');
  for (const view of ['who-can', 'matrix', 'people']) {
    await page.goto(`/subjects/${view}`);
    await expect(page.getByText(`no binding gives ${who}`)).toBeVisible();
  }
  // This one is refused, and is recorded after any that the browser caused.
  await expect(keelward(['locks'], '', await tokenFor(who))).rejects.toThrow('no binding');
  const refused = async () =>
    (await keelwardJson('audit', 'list', '--principal', who, '--outcome', 'refused')).map(({ action }) => action);
  await expect.poll(refused).toEqual(['lock/list']);
  await keelward(['delete', 'rolebinding', 'log-alone']);
  await keelward(['delete', 'role', 'log-alone']);
});
