import { readFile } from 'node:fs/promises';
import { button, dialog, expect, expectAccessible, field, link, region, row, test } from './support/fixtures.js';
import { apply, keelward, kubectl, object } from './support/tools.js';

/** Adds an action for a resource in a group that the cluster serves. */
async function outgrowCeiling(plural) {
  const rules = [{ apiGroups: ['apps'], resources: [plural], verbs: ['get', 'list', 'watch'] }];
  await apply([object('Action', `${plural}-read`, { action: `k8s/${plural}.apps/read`, namespaced: true, rules })]);
}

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
  await button(page, 'Apply').click();
  await expect(dialog(page)).toContainText('Failed');
  await button(page, 'Try other credentials').click();
  await expect(kubeconfig).toHaveValue('');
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
