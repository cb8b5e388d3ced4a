// Helm's forms and jobs, with a chart repository that has two versions of a chart.

import { once } from 'node:events';
import { mkdir, readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import { button, confirm, dialog, expect, field, link, region, row, test } from './support/fixtures.js';
import { apply, data, keelward, keelwardJson, kubectl, lab, object, run, tokenFor } from './support/tools.js';

const ANA = 'ana@acme.example';
const PLACE = ['--cluster', 'prod', '-n', 'payments-eu'];
const LIST = '/helm?cluster=prod&namespace=payments-eu';

let repository;
let repositoryUrl;
/** The repository answers only once this has resolved. */
let gate;

const helm = async (...args) => keelward(['helm', ...args, ...PLACE], '', await tokenFor(ANA));
const configMap = (name, path) => kubectl('get', 'configmap', name, '-n', 'payments-eu', '-o', `jsonpath={${path}}`);
const values = (page) => page.getByRole('textbox', { name: 'Values', exact: true });

async function fillInstall(page, name, text) {
  await button(page, 'Install a chart').click();
  await field(page, 'Release name').fill(name);
  await field(page, 'Source').selectOption('charts');
  await field(page, 'Chart').fill('greeter');
  await field(page, 'Version').fill('1.0.0');
  await values(page).fill(text);
}

async function upgrade(page) {
  await button(dialog(page), 'Upgrade').click();
  await button(page, 'Done').click();
}

test.beforeAll(async () => {
  const folder = join(lab().dir, 'charts');
  await mkdir(folder, { recursive: true });
  for (const version of ['1.0.0', '2.0.0']) {
    await run('helm', ['package', data('chart'), '--version', version, '--destination', folder]);
  }
  await run('helm', ['repo', 'index', folder]);
  repository = createServer(async (request, response) => {
    await gate;
    response.end(await readFile(join(folder, basename(request.url))).catch(() => ''));
  }).listen(0, '127.0.0.1');
  await once(repository, 'listening');
  repositoryUrl = `http://127.0.0.1:${repository.address().port}`;
  await keelward(['helm', 'repo', 'add', 'charts', repositoryUrl]);
});

test.afterAll(async () => {
  for (const { name } of JSON.parse(await helm('list', '-o', 'json'))) await helm('uninstall', name);
  await keelward(['helm', 'repo', 'remove', 'charts']);
  repository.close();
});

test('a release whose job was left appears, and is upgraded from what is installed', async ({ visit }, info) => {
  const page = await visit(ANA, LIST);
  let openGate;
  gate = new Promise((resolve) => (openGate = resolve));
  await fillInstall(page, 'left', 'greeting: bonjour\ntier: gold');
  await button(page, 'Install').click();
  await expect(dialog(page)).toContainText('Fetching chart');
  await page.keyboard.press('Escape');
  await expect(region(page, 'Jobs')).toContainText('install of left');
  openGate();
  await expect(row(page, 'left')).toContainText('Deployed');

  await link(page, 'left').click();
  await button(page, 'Upgrade').click();
  await field(page, 'Source').selectOption('charts');
  await expect(values(page)).toHaveText(/greeting: bonjour\s*tier: gold/);
  await field(page, 'Version').fill('');
  await expect(dialog(page)).toContainText('from greeter 1.0.0 to greeter at its latest version');
  await page.screenshot({ path: info.outputPath('upgrade.png') });
  await button(page, 'Cancel').click();

  await button(page, 'Upgrade').click();
  await field(page, 'Source').selectOption('charts');
  await values(page).getByText('bonjour').click();
  await page.keyboard.press('End');
  await page.keyboard.type('-again');
  await upgrade(page);
  await expect(row(page, 'Deployed')).toContainText(/^2.*greeter 1.0.0/);
  expect(await configMap('left', '.data.greeting')).toBe('bonjour-again');
  expect(await configMap('left', '.metadata.labels.tier')).toBe('gold');

  const role = object('Role', 'values', { rules: [{ name: 'read', dataActions: ['helm/releases/readValues'] }] });
  await apply([role, object('RoleBinding', 'no-values', { deny: true, role: 'values', subjects: { people: [ANA] } })]);
  await expect(button(page, 'Show values')).toBeDisabled();
  await button(page, 'Upgrade').click();
  await expect(dialog(page)).toContainText(/values cannot be shown: .*no-values/);
  await expect(values(page)).toHaveCount(0);
  await field(page, 'Source').selectOption('charts');
  await upgrade(page);
  expect(await configMap('left', '.data.greeting')).toBe('bonjour-again');
  await keelward(['delete', 'rolebinding', 'no-values']);
  await keelward(['delete', 'role', 'values']);

  await expect(button(page, 'Show values')).toBeEnabled();
  await button(page, 'Upgrade').click();
  await field(page, 'Source').selectOption('charts');
  await values(page).fill('{}');
  await upgrade(page);
  expect(await configMap('left', '.data.greeting')).toBe('hello');
});

test('a failed install keeps its reason and what was typed, and is tried again', async ({ visit }, info) => {
  const page = await visit(ANA, LIST);
  await fillInstall(page, 'retried', 'tier: no label!');
  await button(page, 'Install').click();
  await expect(dialog(page).getByRole('alert')).toContainText('metadata.labels');

  const later = await visit(ANA, LIST);
  await expect(region(later, 'Jobs')).toContainText(/Failed: install of retried.*metadata.labels/);
  await later.screenshot({ path: info.outputPath('failed.png') });

  await button(page, 'Back').click();
  await expect(dialog(page)).toContainText('A failed install has left the release retried');
  const questions = [];
  page.once('dialog', (question) => (questions.push(question.message()), question.dismiss()));
  await button(dialog(page), 'Close').click();
  expect(questions).toEqual([expect.stringContaining('Discard')]);
  await values(page).fill('tier: silver');
  await upgrade(page);
  expect(await configMap('retried', '.metadata.labels.tier')).toBe('silver');
  await expect(row(page, 'retried')).toContainText('Deployed');
  await expect(region(page, 'Jobs')).toHaveCount(0);

  await fillInstall(page, 'retried', '');
  await expect(dialog(page)).toContainText('There is already a release retried');
  await expect(button(page, 'Install')).toBeDisabled();
});

test('a repository is replaced only when that is confirmed, and only by an admin', async ({ visit }) => {
  const ana = await visit(ANA, '/helm/repositories');
  await expect(button(ana, 'Add repository')).toHaveAttribute('title', /Only an admin/);
  await expect(button(ana, 'Remove charts')).toHaveAttribute('title', /Only an admin/);

  const urls = async () => (await keelwardJson('helm', 'repo', 'list')).map(({ url }) => url);
  const page = await visit('admin', '/helm/repositories');
  await button(page, 'Add repository').click();
  await field(page, 'Name').fill('charts');
  await field(page, 'URL').fill(`${repositoryUrl}/moved`);
  await button(page, 'Add').click();
  await expect(dialog(page).getByRole('alert')).toContainText(`already a repository named charts, at ${repositoryUrl}`);
  expect(await urls()).toEqual([repositoryUrl]);
  await confirm(page, 'charts', 'Replace');
  await expect(row(page, 'charts')).toContainText('/moved');
});

test('an uninstall spares another release that has taken the name', async ({ visit }) => {
  await helm('install', 'namesake', 'charts/greeter');
  const page = await visit(ANA, LIST);
  await link(page, 'namesake').click();
  await button(page, 'Uninstall').click();
  await field(page, 'Type namesake to confirm').fill('namesake');
  await expect(button(dialog(page), 'Uninstall')).toBeEnabled();
  await helm('uninstall', 'namesake');
  await helm('install', 'namesake', 'charts/greeter');
  await expect(dialog(page)).toContainText('The release has changed since you opened this');
  await expect(button(dialog(page), 'Uninstall')).toBeDisabled();
});
