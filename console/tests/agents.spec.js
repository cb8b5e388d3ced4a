import { readFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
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
  test as base,
} from './support/fixtures.js';
import { freePort, startCluster, startKeelward } from './support/lab.js';
import { keelward, kubectl, lab, run } from './support/tools.js';

const test = base.extend({
  /** A second cluster, since the server refuses to have the first under two names. It starts as the test does. */
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern
  edge: async ({}, use) => {
    const { dir } = lab();
    const cluster = startCluster(dir, 'edge');
    const kubeconfig = cluster.firstLine();
    const cache = join(dir, 'kubectl');
    let agent;
    await use({
      apply: async (file) =>
        run('kubectl', ['--kubeconfig', await kubeconfig, '--cache-dir', cache, 'apply', '-f', file]),
      startAgent: async () => (agent = startKeelward(dir, 'agent', ['agent', '--kubeconfig', await kubeconfig])),
    });
    await Promise.all([agent?.stop(), cluster.stop()]);
    // The other tests expect one cluster.
    if ((await keelward(['cluster', 'list'])).includes('edge'))
      await keelward(['cluster', 'remove', 'edge', '--force']);
  },
});

async function downloadManifest(page) {
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Download').click()]);
  const file = await download.path();
  const objects = parseAllDocuments(await readFile(file, 'utf8')).map((document) => document.toJS());
  return { file, objects, kinds: objects.map(({ kind }) => kind) };
}

test('a cluster out of reach is added through an agent, shut out and enrolled again', async ({ edge, visit }, info) => {
  const page = await visit('admin', '/clusters');
  const adminKubeconfig = await kubectl('config', 'view', '--flatten');
  const deadEnd = `127.0.0.1:${await freePort()}`;
  await button(page, 'Add cluster').click();
  await field(page, 'Name').fill('edge');
  await field(page, 'Labels').fill('site=shop');
  await field(page, 'A cluster admin’s kubeconfig').fill(adminKubeconfig.replace(/127\.0\.0\.1:\d+/, deadEnd));
  await button(page, 'Add').click();
  await expect(dialog(page).getByRole('alert')).toContainText(/refused/i);
  await button(page, 'Add it through an agent').click();
  await page.getByLabel('Leave out the Deployment').check();
  await button(page, 'Make the manifest').click();

  await expect(dialog(page)).toContainText(/one-time secret.*expires in (23h|1d)/);
  await expect(dialog(page)).toContainText('keelward agent --kubeconfig FILE');
  const first = await downloadManifest(page);
  expect(first.kinds).not.toContain('Deployment');
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('manifest.png') });
  await expect(row(page, 'site=shop')).toContainText(/None connected.*Enrolment expires/);
  await edge.apply(first.file);
  await expect(dialog(page)).toContainText('Waiting for an agent');
  const agent = await edge.startAgent();
  await expect(dialog(page)).toContainText('An agent has connected');
  await button(page, 'Done').click();

  await button(page, 'Apply to all clusters').click();
  await field(page, 'A cluster admin’s kubeconfig').fill(adminKubeconfig);
  await button(page, 'Apply').click();
  await expect(dialog(page)).toContainText(/prodApplied.*edgeNot applied/);
  await button(page, 'Done').click();

  await link(page, 'edge').click();
  await expect(row(region(page, 'Agents'), hostname())).toContainText('127.0.0.1');
  await expect(page.getByRole('main')).toContainText('Agents’ key expires');
  await expect(page.getByRole('main')).not.toContainText('kubernetes.default.svc');

  await agent.stop();
  await button(page, 'Rotate the key').click();
  await expect(dialog(page)).toContainText('No agent is connected, so this shuts the cluster out');
  await confirm(page, 'edge', 'Rotate');
  await expect(dialog(page)).toContainText('no agent was there to give a new key');
  await button(page, 'Cancel').click();
  await expect(region(page, 'Agents')).toContainText('None has been since');
  await page.screenshot({ path: info.outputPath('shut-out.png'), fullPage: true });

  await button(page, 'New enrolment').click();
  await field(page, 'The agents’ Deployment').selectOption('default');
  await button(page, 'Make the manifest').click();
  await expect(dialog(page)).toContainText('No registry has the image localhost/keelward');
  await button(page, 'Done').click();

  // With nothing chosen, the manifest changes neither what runs nor who may administer.
  await button(page, 'New enrolment').click();
  await button(page, 'Make the manifest').click();
  const second = await downloadManifest(page);
  expect(second.kinds).not.toContain('Deployment');
  const administers = ({ objects }) => objects[0].metadata.annotations['keelward.dev/administer'];
  expect([first, second].map(administers)).toEqual(['true', 'true']);
  await edge.apply(second.file);
  await edge.startAgent();
  await button(page, 'Done').click();
  await expect(page.getByText('In sync', { exact: true })).toBeVisible();
});
