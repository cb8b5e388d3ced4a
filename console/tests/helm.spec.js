import { join } from 'node:path';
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
import { kubectl, lab } from './support/tools.js';

const greeting = () =>
  kubectl('get', 'configmap', 'hello', '-n', 'payments', '--ignore-not-found', '-o', 'jsonpath={.data.greeting}');

async function fillChart(page, values) {
  await field(page, 'Packaged chart').setInputFiles(join(lab().dir, 'greeter-1.0.0.tgz'));
  await page.getByRole('textbox', { name: 'Values' }).fill(values);
}

async function finishJob(page) {
  await expect(dialog(page)).toContainText('Succeeded');
  await button(page, 'Done').click();
}

test('a release is installed, upgraded, rolled back and uninstalled', async ({ visit }, info) => {
  const page = await visit('ana@acme.example', '/helm');
  await expect(page.getByText('No releases here')).toBeVisible();
  await button(page, 'Install a chart').click();
  await field(page, 'Release name').fill('hello');
  await fillChart(page, 'greeting: bonjour');
  await field(dialog(page), 'Namespace').fill('storefront');
  await expect(dialog(page).getByRole('alert')).toContainText(
    'no binding gives ana@acme.example helm/releases/install',
  );
  await expect(button(page, 'Install')).toBeDisabled();

  await field(dialog(page), 'Namespace').fill('payments');
  await button(page, 'Preview').click();
  await expect(page.getByRole('textbox', { name: 'manifest.yaml' })).toContainText('bonjour');
  expect(await greeting()).toBe('');
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('install.png') });
  await button(page, 'Install').click();
  await finishJob(page);
  expect(await greeting()).toBe('bonjour');

  await link(page, 'hello').click();
  await button(page, 'Upgrade').click();
  await fillChart(page, 'greeting: hola');
  await button(dialog(page), 'Upgrade').click();
  await finishJob(page);
  expect(await greeting()).toBe('hola');
  await expect(row(page, 'greeter 1.0.0')).toHaveText([/^1Superseded/, /^2Deployed/]);
  await button(page, 'Show values').click();
  await expect(region(page, 'Values')).toContainText(/hello-revision-2-values.yaml.*greeting: hola/);
  await field(page, 'Of revision').selectOption('1');
  await expect(region(page, 'Values')).not.toContainText('hola');
  await button(page, 'Show values').click();
  await expect(region(page, 'Values')).toContainText(/hello-revision-1-values.yaml.*greeting: bonjour/);
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('release.png') });

  const contractor = await visit('cy@contractor.example', '/helm/prod/payments/hello');
  await expect(button(contractor, 'Show values')).toHaveAttribute('title', /denied.*no-contractor-secrets/);
  await expect(button(contractor, 'Uninstall')).toHaveAttribute('title', /denied k8s\/secrets\/reveal/);

  await button(page, 'Roll back to revision 1').click();
  await button(dialog(page), 'Roll back').click();
  await finishJob(page);
  expect(await greeting()).toBe('bonjour');

  await button(page, 'Uninstall').click();
  await confirm(page, 'hello', 'Uninstall');
  await finishJob(page);
  await expect(page.getByText('No releases here')).toBeVisible();
  expect(await greeting()).toBe('');
});
