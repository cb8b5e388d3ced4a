import { button, dialog, expect, expectAccessible, field, link, PHONE, region, row, test } from './support/fixtures.js';
import { kubectl } from './support/tools.js';

const replicas = () => kubectl('get', 'deployment', 'catalog', '-n', 'storefront', '-o', 'jsonpath={.spec.replicas}');
const steps = (page) => region(page, 'Steps').getByRole('listitem');

test('a playbook is run against a target, approved by another, and followed', async ({ visit }, info) => {
  const jo = await visit('jo@acme.example', '/automation');
  await expect(button(jo, 'Run overreach')).toHaveAttribute('title', /no binding gives jo@acme.example/);
  await button(jo, 'Run resize').click();
  await field(jo, 'Target').selectOption('checkout');
  await expect(dialog(jo).getByRole('alert')).toContainText('no binding gives jo@acme.example platform/playbook/run');
  await expect(button(dialog(jo), 'Run')).toBeDisabled();
  await field(jo, 'Target').selectOption('catalog');
  await field(jo, 'replicas').selectOption('1');
  await expectAccessible(jo);
  await jo.screenshot({ path: info.outputPath('run-dialog.png') });
  await button(dialog(jo), 'Run').click();
  await expect(jo.getByText('Waiting for approval')).toBeVisible();
  await expect(button(jo, 'Approve')).toHaveAttribute('title', /someone else must answer it/);
  expect(await replicas()).toBe('0');

  const kim = await visit('kim@acme.example', '/automation/runs', PHONE);
  await link(row(kim, 'Waiting for you'), 'resize').tap();
  await expect(kim.getByText('replicas=1')).toBeVisible();
  await kim.screenshot({ path: info.outputPath('run-approval.png') });
  await button(kim, 'Approve').tap();

  await expect(steps(jo)).toHaveText([/^scaleSucceeded/, /^restartSucceeded/]);
  expect(await replicas()).toBe('1');
  await expectAccessible(jo);
  await jo.screenshot({ path: info.outputPath('run.png') });
});

test('a step that the playbook may not take fails the run, whoever started it', async ({ visit }) => {
  const page = await visit('admin', '/automation');
  await button(page, 'Run overreach').click();
  await button(dialog(page), 'Run').click();
  await expect(steps(page)).toHaveText([/^deleteFailed.*playbook:default\/overreach/]);
});
