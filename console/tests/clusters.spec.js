import { readFile } from 'node:fs/promises';
import {
  button,
  confirm,
  dialog,
  expect,
  expectAccessible,
  field,
  link,
  region,
  row,
  test,
} from './support/fixtures.js';
import { freePort } from './support/lab.js';
import { apply, keelward, kubectl, object } from './support/tools.js';

/** Adds an action for a resource in a group that the cluster serves. */
async function outgrowCeiling(plural) {
  const rules = [{ apiGroups: ['apps'], resources: [plural], verbs: ['get', 'list', 'watch'] }];
  await apply([object('Action', `${plural}-read`, { action: `k8s/${plural}.apps/read`, namespaced: true, rules })]);
}

// The other tests expect one cluster, even if one of these fails halfway.
test.afterAll(async () => {
  if ((await keelward(['cluster', 'list'])).includes('gone')) await keelward(['cluster', 'remove', 'gone', '--force']);
});

test('an outgrown ceiling is raised by the right to administer, for one cluster or all', async ({ visit }) => {
  const page = await visit('admin', '/clusters/prod');
  await outgrowCeiling('kilns');
  await button(page, 'Raise the ceiling').click();
  await button(dialog(page), 'Raise').click();
  await expect(dialog(page)).toContainText('Raised');
  await button(page, 'Done').click();
  await expect(page.getByText('In sync', { exact: true })).toBeVisible();

  await link(page.getByRole('main'), 'Clusters').click();
  await outgrowCeiling('glazes');
  await button(page, 'Raise the ceilings').click();
  await expectAccessible(page);
  await button(dialog(page), 'Raise').click();
  await expect(dialog(page)).toContainText('Raised');
  await button(page, 'Done').click();
  await expect(row(page, 'env=prod')).toContainText('In sync');
});

test('an outgrown ceiling is shown, and mended with credentials given for that call', async ({ visit }, info) => {
  const page = await visit('admin', '/clusters/prod');
  await expect(page.getByText('In sync', { exact: true })).toBeVisible();
  await outgrowCeiling('certificates');

  const duty = region(page, 'What a cluster admin must do');
  await expect(duty.getByRole('table')).toContainText('certificates');
  await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
  await button(duty, 'Copy keelward cluster manifest prod').click();
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe('keelward cluster manifest prod');
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('needs-admin.png'), fullPage: true });

  await button(page, 'Manifest').click();
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Download').click()]);
  expect((await readFile(await download.path(), 'utf8')).trim()).toBe(await keelward(['cluster', 'manifest', 'prod']));
  await page.keyboard.press('Escape');
  await expect(button(page, 'Manifest')).toBeFocused();

  await link(page.getByRole('main'), 'Clusters').click();
  await button(page, 'Apply to all clusters').click();
  const kubeconfig = field(page, 'A cluster admin’s kubeconfig');
  await kubeconfig.fill('not a kubeconfig');
  await expect(dialog(page).getByRole('alert')).toContainText('could not be read');
  await expect(button(page, 'Apply')).toBeDisabled();
  await kubeconfig.fill(await kubectl('config', 'view', '--flatten'));
  await button(page, 'Apply').click();
  await expect(dialog(page)).toContainText('Applied');
  await button(page, 'Done').click();
  await expect(row(page, 'env=prod')).toContainText('In sync');
});

test('verification finds a binding that someone else wrote', async ({ visit }) => {
  const page = await visit('admin', '/clusters/prod');
  await button(page, 'Verify now').click();
  await expect(region(page, 'Verification')).toContainText('The cluster allows nothing beyond the policy');

  await kubectl(
    'create',
    'rolebinding',
    'stray',
    '-n',
    'storefront',
    '--clusterrole=admin',
    '--user=oidc:ana@acme.example',
  );
  await button(page, 'Verify now').click();
  await expect(row(region(page, 'Verification'), 'stray')).toContainText('ana@acme.example');
  await kubectl('delete', 'rolebinding', 'stray', '-n', 'storefront');
});

test('contexts are matched by address, can be picked, and say why they cannot be used', async ({ visit }, info) => {
  const config = JSON.parse(await kubectl('config', 'view', '--flatten', '-o', 'json'));
  const [{ context: real }] = config.contexts;
  config.clusters.push({
    name: 'other',
    cluster: { ...config.clusters[0].cluster, server: `https://127.0.0.1:${await freePort()}` },
  });
  config.users.push({
    name: 'plugin',
    user: { exec: { apiVersion: 'client.authentication.k8s.io/v1', command: 'false' } },
  });
  config.contexts = [
    { name: 'elsewhere', context: { ...real, cluster: 'other' } },
    { name: 'cloud', context: { cluster: 'other', user: 'plugin' } },
    { name: 'by-address', context: real },
  ];
  config['current-context'] = 'elsewhere';

  const page = await visit('admin', '/clusters');
  await button(page, 'Add cluster').click();
  await field(page, 'A cluster admin’s kubeconfig').fill(JSON.stringify(config));
  await expect(dialog(page)).toContainText(/The context cloud cannot be used: .*exec/);
  await expect(field(page, 'Context').getByRole('option')).toHaveText([/Choose/, /elsewhere/, /by-address/]);
  await expect(button(page, 'Add')).toBeDisabled();
  await field(page, 'Context').selectOption('by-address');
  await expect(dialog(page)).toContainText('prod, which is registered already');
  await button(page, 'Cancel').click();

  await button(page, 'Apply to all clusters').click();
  await field(page, 'A cluster admin’s kubeconfig').fill(JSON.stringify(config));
  await expect(field(page, 'Context for prod')).toHaveValue('by-address');
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('contexts.png') });
  await field(page, 'Context for prod').selectOption('');
  await expect(button(page, 'Apply')).toBeDisabled();
  await field(page, 'Context for prod').selectOption('elsewhere');
  await button(page, 'Apply').click();
  await expect(dialog(page)).toContainText('prodFailed');

  await button(page, 'Try other credentials').click();
  await expect(field(page, 'A cluster admin’s kubeconfig')).toHaveValue('');
  await field(page, 'A cluster admin’s kubeconfig').fill(JSON.stringify(config));
  await button(page, 'Apply').click();
  await expect(dialog(page)).toContainText('prodApplied');
});

test('a cluster is labelled, and one out of reach is forgotten only by force', async ({ visit }, info) => {
  const page = await visit('admin', '/clusters');
  await button(page, 'Add cluster').click();
  await field(page, 'Name').fill('gone');
  await field(page, 'Labels').fill('site=old, tier=1, zone=a');
  await field(page, 'How the server reaches it').selectOption('Agent');
  await button(page, 'Make the manifest').click();
  await button(page, 'Done').click();
  await link(page, 'gone').click();

  await button(page, 'Edit labels').click();
  await expect(dialog(page)).toContainText('follow at once');
  await keelward(['cluster', 'label', 'gone', 'zone=b']);
  await field(page, 'Labels').fill('site new');
  await expect(button(page, 'Save')).toBeDisabled();
  await field(page, 'Labels').fill('site=new, zone=a');
  await button(page, 'Save').click();
  await expect(page.getByRole('main').locator('.chips code')).toHaveText(['site=new', 'zone=b']);

  await button(page, 'Remove').click();
  await confirm(page, 'gone', 'Remove');
  await expect(dialog(page)).toContainText('The removal is not finished');
  expect(await keelward(['cluster', 'list'])).toContain('gone');
  await page.getByLabel('Forget it even if it cannot be reached').check();
  await page.screenshot({ path: info.outputPath('remove.png') });
  await button(dialog(page), 'Remove').click();
  await expect(page.getByText('Forgot gone without cleaning it')).toBeVisible();
  expect(await keelward(['cluster', 'list'])).not.toContain('gone');
});

test('someone who may not change clusters is told why by each button', async ({ visit }) => {
  const page = await visit('ana@acme.example', '/clusters');
  await expect(button(page, 'Add cluster')).toHaveAttribute('aria-disabled', 'true');
  await button(page, 'Add cluster').click({ force: true });
  await expect(page.getByText(/no binding gives ana@acme.example platform\/cluster\/create/)).toBeVisible();
  await expect(button(page, 'Apply to all clusters')).toHaveAttribute('aria-disabled', 'true');
  await link(page, 'prod').click();
  for (const name of ['Edit labels', 'Remove'])
    await expect(button(page, name)).toHaveAttribute('aria-disabled', 'true');
});
