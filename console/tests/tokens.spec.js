import { button, dialog, expect, expectAccessible, field, link, row, test } from './support/fixtures.js';
import { apply, keelward, keelwardJson, object, tokenFor } from './support/tools.js';

const TOM = 'tom@acme.example';

test.beforeAll(() =>
  apply([
    object('RoleBinding', 'tom', { role: 'keelward-builtin/editor', scope: '/acme', subjects: { people: [TOM] } }),
  ]),
);
test.afterAll(() => keelward(['delete', 'rolebinding', 'tom']));

async function create(page) {
  await button(dialog(page), 'Create').click();
  return dialog(page).getByText(/^kw_/).textContent();
}

test('a narrowed token is made, shown once, and no wider or longer than it says', async ({ visit }, info) => {
  const page = await visit(TOM, '/');
  await link(page, 'API tokens').click();
  await button(page, 'New token').click();
  await field(page, 'Description').fill('log summary');
  await field(page, 'Lifetime').selectOption('30 days');
  await field(page, 'What it may do').selectOption('role');
  await field(page, 'Role').fill('raeder');
  await field(page, 'Cluster').fill('prod ');
  await field(page, 'Namespace').fill('payments');
  await button(dialog(page), 'Create').click();
  await expect(dialog(page).getByRole('alert')).toContainText('raeder');
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('form.png') });

  await field(page, 'Role').fill('reader');
  const secret = await create(page);
  await expect(dialog(page)).toContainText('It expires sooner than you asked');
  await button(page, 'Done').click();
  await expect(row(page, 'log summary')).toContainText(
    'Only reader (built-in), in the cluster prod, in the namespace payments',
  );
  expect(await page.content()).not.toContain(secret);
  await page.screenshot({ path: info.outputPath('list.png') });

  const me = JSON.parse(await keelward(['whoami', '-o', 'json'], '', secret));
  expect(me).toMatchObject({
    principal: TOM,
    only: { role: 'keelward-builtin/reader', cluster: 'prod', namespace: 'payments' },
  });
  expect(await keelwardJson('audit', 'list', '--principal', TOM, '--outcome', 'refused')).toEqual([]);
});

test('an admin sees only their own tokens, and revokes just the one that is named', async ({ visit }) => {
  await tokenFor(TOM);
  const [tomsToken] = await keelwardJson('token', 'list', '--for', TOM);
  const page = await visit('admin', '/tokens');
  const secrets = {};
  for (const name of ['old script', 'new script']) {
    await button(page, 'New token').click();
    await field(page, 'Description').fill(name);
    await field(page, 'Lifetime').selectOption('1 hour');
    secrets[name] = await create(page);
    await expect(dialog(page)).toContainText('Only platform-reader');
    await expect(dialog(page)).not.toContainText('sooner than you asked');
    await button(page, 'Done').click();
  }
  await expect(row(page, 'new script')).toBeVisible();
  await expect(row(page, tomsToken.id)).toHaveCount(0);

  const placeBefore = await row(page, 'new script').getAttribute('aria-rowindex');
  await row(page, 'old script').getByRole('button').click();
  await expect(dialog(page).getByRole('heading')).toHaveText('Revoke “old script”');
  await button(dialog(page), 'Revoke').click();
  await expect(row(page, 'old script')).toContainText('Ended');
  await expect(row(page, 'new script')).toHaveAttribute('aria-rowindex', placeBefore);
  await expect(keelward(['whoami'], '', secrets['old script'])).rejects.toThrow();
  expect(await keelward(['whoami'], '', secrets['new script'])).toContain('keelward:admin');
});
