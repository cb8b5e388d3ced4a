import { button, dialog, expect, expectAccessible, field, link, row, test } from './support/fixtures.js';
import { apply, keelward, object, tokenFor } from './support/tools.js';

const IVY = 'ivy@acme.example';

test.beforeAll(() =>
  apply(
    [object('RoleBinding', 'ivy', { role: 'keelward-builtin/reader', scope: '/acme', subjects: { people: [IVY] } })],
    '--wait',
  ),
);

test('the log shows what was allowed and refused, to those who may read it', async ({ visit }) => {
  const ivy = await visit(IVY, '/workloads?cluster=prod&namespace=payments');
  await expect(link(ivy, 'checkout')).toBeVisible();
  await ivy.goto('/audit');
  await expect(ivy.getByText('You do not have access to this')).toBeVisible();
  await expect(keelward(['audit', 'list'], '', await tokenFor(IVY))).rejects.toThrow();

  const page = await visit('admin', '/audit');
  await field(page, 'Principal').fill(IVY);
  const reads = row(page, IVY).filter({ hasText: 'k8s/deployments/read' });
  await expect(reads.filter({ hasText: 'Allowed' }).first()).toBeVisible();
  await field(page, 'Outcome').selectOption('Refused');
  await expect(page.getByRole('figure', { name: 'Timeline' })).toContainText(/^0 allowed[1-9]\d* refused/);
  await row(page, 'platform/audit/read').first().getByRole('button').click();
  await expect(dialog(page)).toContainText(`no binding gives ${IVY} platform/audit/read`);
  await expectAccessible(page);
  await page.keyboard.press('Escape');

  await button(page, 'Verify chain').click();
  await expect(page.getByText(/The chain of [\d,]+ records is whole/)).toBeVisible();
});

test('a record of a narrowed token says what the token is for', async ({ visit }) => {
  const since = new Date().toISOString();
  const whole = await tokenFor(IVY);
  const narrowed = await keelward(
    ['token', 'create', '--only', 'reader', '--description', 'Nightly report'],
    '',
    whole,
  );
  await expect(keelward(['locks'], '', whole)).rejects.toThrow();
  await expect(keelward(['audit', 'list'], '', narrowed)).rejects.toThrow();

  const page = await visit('admin', `/audit?principal=${IVY}&outcome=refused&since=${since}`);
  await expect(row(page, IVY)).toHaveCount(2);
  await row(page, 'platform/audit/read').getByRole('button').click();
  await expect(dialog(page)).toContainText(/Token’s purpose\s*Nightly report/);
  await page.keyboard.press('Escape');
  await row(page, IVY).filter({ hasNotText: 'platform/audit/read' }).getByRole('button').click();
  await expect(dialog(page)).toContainText('Credential');
  await expect(dialog(page)).not.toContainText('Token’s purpose');
});

test('a lock from the list of open streams ends them and the session', async ({ visit, complaints }) => {
  const ivy = await visit(IVY, '/workloads/pods?cluster=prod&namespace=payments');
  const page = await visit('admin', '/audit/streams');
  await row(page, 'watch pods')
    .getByRole('button', { name: `Lock ${IVY}` })
    .click();
  await field(page, 'Reason').fill('laptop stolen');
  await button(dialog(page), 'Lock').click();
  await expect(ivy.getByRole('heading', { level: 1 })).toHaveText('Sign in to Keelward');
  // The row keeps its place, so that the next person's button does not slide under the pointer.
  await expect(row(page, IVY).filter({ hasText: 'watch pods' })).toContainText('Ended');
  await expect(button(page, `Lock ${IVY}`)).toHaveCount(0);
  await button(page, 'Clear those that have ended').click();
  await expect(row(page, IVY)).toHaveCount(0);
  // A request may have been on its way.
  expect(complaints.splice(0).filter((text) => !/status of 40[13]/.test(text))).toEqual([]);

  await link(page, 'Locks').click();
  await button(row(page, 'laptop stolen'), `Unlock ${IVY}`).click();
  await button(dialog(page), 'Unlock').click();
  await expect(page.getByText('Nobody is locked')).toBeVisible();
});

test('a lock of an ID that nobody has says so', async ({ visit }) => {
  const page = await visit('admin', '/audit/locks');
  await button(page, 'Lock someone').click();
  await field(dialog(page), 'Principal').fill('ivi@acme.example');
  await button(dialog(page), 'Lock').click();
  await expect(page.getByText(/nobody has the ID ivi@acme.example.*did you mean/)).toBeVisible();
  await expect(page.getByText('In force')).toHaveCount(0);
  await button(page, 'Unlock ivi@acme.example').click();
  await button(dialog(page), 'Unlock').click();
  await expect(page.getByText('Nobody is locked')).toBeVisible();
});
