// Indirect routes to a Secret, and the deny that closes them.

import { button, expect, expectAccessible, field, link, region, row, test } from './support/fixtures.js';
import { apply, keelward, keelwardJson, object } from './support/tools.js';

const PLACE = 'cluster=prod&namespace=storefront';
const REVEAL = `action=k8s/secrets/reveal&${PLACE}`;
const UNLISTED = 'Routes that begin in another namespace, by a node or a ServiceAccount, are not listed.';
const DENY = 'Deny this Role, whatever else the subjects hold';
const CLOSE = 'Also close the indirect routes to its Secrets';

const verdict = (page) => page.getByRole('status').getByRole('heading');
const routes = (page) => region(page, 'Indirect routes');
const stored = async (name) => (await keelwardJson('get', 'rolebinding', name)).spec;

const role = (name, actions) => object('Role', name, { rules: [{ name: 'all', actions }] });
const binding = (name, roleName, teams, rest) =>
  object('RoleBinding', name, { role: roleName, scope: '/acme/storefront', subjects: { teams }, ...rest });

// All three can run pods. Ida was never given Secrets, Jo is denied them, and Kit's deny closes the routes too.
const SCENE = [
  object('ResourceGroup', 'storefront', { boundary: 'acme', namespaces: ['storefront'] }),
  object('Team', 'runners', { members: ['ida@acme.example'] }),
  object('Team', 'denied', { members: ['jo@acme.example'] }),
  object('Team', 'sealed', { members: ['kit@acme.example'] }),
  role('run-pods', ['k8s/pods/*', 'k8s/deployments/*']),
  role('reveal', ['k8s/secrets/reveal']),
  binding('pod-runners', 'run-pods', ['runners', 'denied', 'sealed']),
  binding('revealers', 'reveal', ['denied', 'sealed']),
  binding('open-deny', 'reveal', ['denied'], { deny: true }),
  binding('closing-deny', 'reveal', ['sealed'], { deny: true, closeIndirectRoutes: true }),
];

test.beforeEach(() => apply(SCENE));
test.afterAll(async () => {
  for (const { kind, metadata } of SCENE.toReversed()) await keelward(['delete', kind, metadata.name]);
});

test('a refusal says when the Secret can still be reached, and how', async ({ visit }, info) => {
  const page = await visit('admin', `/subjects?as=jo@acme.example&${REVEAL}`);
  await expect(verdict(page)).toHaveText('Denied, but the Secret can still be reached');
  await expect(routes(page)).toContainText('Setting closeIndirectRoutes: true on the deny closes them');
  await expect(routes(page).getByRole('listitem').first()).toContainText(/k8s\/(pods|deployments)\/.*pod-runners/);
  const asked = ['who-can', 'k8s/secrets/reveal', '--cluster', 'prod', '--namespace', 'storefront'];
  const { indirect } = (await keelwardJson(...asked)).find(({ principal }) => principal === 'jo@acme.example');
  expect(indirect.length).toBeGreaterThan(1);
  await expect(routes(page).getByRole('heading', { level: 3 })).toHaveText(
    indirect.map(({ how }) => how),
    { ignoreCase: true },
  );
  await expect(page.getByRole('figure')).toContainText(`reached by ${indirect.length} indirect routes`);
  await expect(page.getByText(UNLISTED)).toBeVisible();
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('explain.png'), fullPage: true });

  await field(page, 'Principal').fill('ida@acme.example');
  await expect(verdict(page)).toHaveText('Not allowed, but the Secret can still be reached');
  await expect(routes(page)).toContainText('A deny of k8s/secrets/reveal with closeIndirectRoutes: true closes them');

  await field(page, 'Principal').fill('kit@acme.example');
  await expect(verdict(page)).toHaveText('Denied');
  await expect(page.getByText('can still be reached')).toHaveCount(0);
  await expect(routes(page)).toHaveCount(0);
  await expect(page.getByText(UNLISTED)).toBeVisible();

  await expect(page.getByText('Name one to see the routes')).toHaveCount(0);
  await field(page, 'Namespace').fill('');
  await expect(page.getByText('Name one to see the routes')).toBeVisible();

  await field(page, 'Action').fill('k8s/configmaps/read');
  await expect(verdict(page)).toHaveText('Not allowed');
  await expect(page.getByText(UNLISTED)).toHaveCount(0);
});

test('who-can, the matrix and holdings give no plain no to someone with a route', async ({ visit }, info) => {
  const page = await visit('admin', `/subjects/who-can?${REVEAL}`);
  await expect(row(page, 'ida@acme.example')).toContainText(/Indirectly\s*Can .*pod-runners/);
  await expect(row(page, 'jo@acme.example')).toContainText(/Indirectly\s*Can .*open-deny/);
  await expect(row(page, 'kit@acme.example')).toContainText('Overridden');
  await expect(row(page, 'kit@acme.example')).not.toContainText('Can ');
  await row(page, 'ida@acme.example')
    .getByText(/more routes?$/)
    .click();
  await expect(row(page, 'ida@acme.example').getByRole('listitem').first()).toBeVisible();
  await expect(page.getByText(UNLISTED)).toBeVisible();
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('who-can.png'), fullPage: true });

  await link(page, 'Matrix').click();
  for (const cell of [
    'runners in storefront: Indirectly',
    'denied in storefront: Indirectly',
    'sealed in storefront: Denied',
    'payments in storefront: No access',
  ]) {
    await expect(link(page, cell)).toBeVisible();
  }
  await expect(page.getByText(UNLISTED)).toBeVisible();
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('matrix.png'), fullPage: true });

  await link(page, 'Holdings').click();
  await field(page, 'Principal').fill('ida@acme.example');
  await expect(row(page, 'pod-runners')).toBeVisible();
  await expect(page.getByText('stops only direct reads')).toHaveCount(0);
  await field(page, 'Principal').fill('jo@acme.example');
  await expect(page.getByText('stops only direct reads')).toBeVisible();
});

test('the form closes routes, keeps that through an edit, and drops it for an allow', async ({ visit }, info) => {
  const page = await visit('admin', '/policy/rolebinding/default/open-deny');
  const save = async () => {
    await button(page, 'Save').click();
    await expect(region(page, 'Summary')).toBeVisible();
    return stored('open-deny');
  };
  await expect(region(page, 'Summary')).toContainText('Deny');
  await expect(region(page, 'Summary')).not.toContainText('indirect routes');

  await button(page, 'Edit').click();
  await field(page, CLOSE).check();
  await field(page, 'Role').fill('run-pods');
  await expect(region(page, 'What would change')).toContainText('is for a deny of k8s/secrets/reveal');
  await expect(button(page, 'Save')).toBeDisabled();
  await field(page, 'Role').fill('reveal');
  await expect(button(page, 'Save')).toBeEnabled();
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('form.png'), fullPage: true });
  expect(await save()).toMatchObject({ deny: true, closeIndirectRoutes: true });
  await expect(region(page, 'Summary')).toContainText('This deny also closes the indirect routes to its Secrets');

  await button(page, 'Edit').click();
  await expect(field(page, CLOSE)).toBeChecked();
  await field(page, 'Description').fill('edited');
  await field(page, DENY).uncheck();
  await field(page, DENY).check();
  expect(await save()).toMatchObject({ description: 'edited', deny: true, closeIndirectRoutes: true });
  await expect(page.getByText('edited', { exact: true }).first()).toBeVisible();

  await button(page, 'Edit').click();
  await field(page, DENY).uncheck();
  await expect(field(page, CLOSE)).toHaveCount(0);
  const allow = await save();
  expect(allow).not.toHaveProperty('deny');
  expect(allow).not.toHaveProperty('closeIndirectRoutes');
});
