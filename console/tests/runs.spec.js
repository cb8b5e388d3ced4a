// A run's page as rights, connections and the run itself change, and the results of checks.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { button, dialog, expect, field, link, needsPods, region, row, test } from './support/fixtures.js';
import { apply, data, keelward, kubectl, object, tokenFor } from './support/tools.js';

const LEE = 'lee@acme.example';

const inEurope = (...args) => kubectl('-n', 'payments-eu', ...args);
const binding = (name, role, subjects, rest) => object('RoleBinding', name, { role, subjects, ...rest });

async function remove(objects) {
  for (const { kind, metadata } of objects.toReversed()) await keelward(['delete', kind.toLowerCase(), metadata.name]);
}

async function startResize(page) {
  await page.goto('/automation');
  await button(page, 'Run resize').click();
  await field(page, 'Target').selectOption('catalog');
  await button(dialog(page), 'Run').click();
  await expect(page.getByText('Waiting for approval')).toBeVisible();
  return new URL(page.url()).pathname;
}

test('an approver reads the steps and rejects, on a page that follows rights and reconnects', async ({
  visit,
}, info) => {
  const jo = await visit('jo@acme.example', '/');
  await expect(link(jo, 'Automation')).toBeVisible();
  const connections = [];
  let subscriptions = 0;
  await jo.routeWebSocket('**/graphqlws', (socket) => {
    const server = socket.connectToServer();
    connections.push(socket);
    socket.onMessage((message) => {
      if (message.includes('subscription RunChanges')) subscriptions++;
      server.send(message);
    });
  });
  const address = await startResize(jo);
  await expect.poll(() => subscriptions).toBe(1);
  await connections.at(-1).close();

  const reading = [{ name: 'see', actions: ['platform/playbook/read', 'platform/config/read'] }];
  const rights = [object('Role', 'lee', { rules: reading }), binding('lee', 'lee', { people: [LEE] })];
  await apply(rights);
  const lee = await visit(LEE, address);
  await expect(button(lee, 'Approve')).toHaveAttribute('title', /takes playbook:approve/);
  await expect(button(lee, 'Cancel run')).toHaveAttribute('title', /takes playbook:cancel/);
  await apply([binding('lee', 'resizer', { people: [LEE] })]);
  await expect(button(lee, 'Approve')).toBeEnabled();
  await expect(region(lee, 'Steps').getByText('operation: scale')).toBeVisible();
  await lee.screenshot({ path: info.outputPath('steps.png') });

  await expect.poll(() => subscriptions).toBe(2);
  await button(lee, 'Reject').click();
  await field(lee, 'Reason').fill('not during the sale');
  await button(dialog(lee), 'Reject').click();
  await expect(lee.getByText('Rejected the run of resize by jo@acme.example')).toBeVisible();
  await expect(jo.getByText('not during the sale')).toBeVisible();
  await expect(region(jo, 'Steps').getByRole('listitem')).toHaveText([/^scaleNot run/, /^restartNot run/]);

  await remove(rights);
  await expect(region(lee, 'Steps')).toHaveCount(0);
});

test('a cancelled run says that its rollback goes on, until that is over', async ({ visit }) => {
  needsPods();
  const token = await tokenFor('ana@acme.example');
  const helm = (args, input) => keelward(['helm', ...args, '--cluster', 'prod', '-n', 'payments-eu'], input, token);
  await helm(['install', 'held', data('chart'), '-f', '-'], 'holdsRollback: true');
  const helmRollback = { cluster: 'prod', namespace: 'payments-eu', release: 'held', revision: '1' };
  const objects = [
    object('Playbook', 'undo', { steps: [{ name: 'back', helmRollback }] }),
    binding('undo', 'developer', { playbooks: [{ name: 'undo' }] }, { scope: '/acme/payments' }),
  ];
  await apply(objects, '--wait');

  const page = await visit('admin', '/automation');
  await button(page, 'Run undo').click();
  await button(dialog(page), 'Run').click();
  await expect.poll(() => inEurope('get', 'pods', '-o', 'name')).toContain('held-hook');
  await button(page, 'Cancel run').click();
  await button(page, 'Cancel the run').click();
  await expect(page.getByText('its current step goes on')).toBeVisible();
  await expect(page.locator('.page-header .badge')).toHaveText('Cancelling');

  await inEurope('wait', '--for=condition=Ready', 'pod/held-hook');
  await inEurope('exec', 'held-hook', '--', 'touch', '/tmp/go');
  await expect(region(page, 'Steps').getByRole('listitem')).toHaveText([/^backSucceeded/]);
  await expect(page.getByText('its current step goes on')).toHaveCount(0);
  await helm(['uninstall', 'held']);
  await inEurope('delete', 'pod/held-hook');
  await remove(objects);
});

test('checks say whether they pass, and the catalogue names a Scraper that fails', async ({ visit }, info) => {
  const service = createServer((request, response) => response.writeHead(request.url === '/up' ? 200 : 500).end());
  await once(service.listen(0, '127.0.0.1'), 'listening');
  const polling = (path) => ({ connection: 'service', path, interval: '1h' });
  const actions = ['connection:use', 'platform/check/*', 'platform/config/*'];
  const objects = [
    object('Connection', 'service', { type: 'http', url: `http://127.0.0.1:${service.address().port}` }),
    object('Canary', 'up', polling('/up')),
    object('Canary', 'down', polling('/down')),
    object('Scraper', 'inventory', polling('/down')),
    object('Role', 'collect', { rules: [{ name: 'collect', actions }] }),
    binding('collect', 'collect', { canaries: [{ name: 'up' }, { name: 'down' }], scrapers: [{ name: 'inventory' }] }),
  ];
  await apply(objects);
  await expect.poll(() => keelward(['catalogue', 'search', '--type', 'check'])).toMatch(/down[^]*up/);

  const page = await visit('admin', '/automation/catalogue?type=check');
  await expect(row(page, 'default/up')).toContainText('Passed');
  await expect(row(page, 'default/down')).toContainText(/Failed.*500/);
  await page.screenshot({ path: info.outputPath('checks.png') });
  await field(page, 'Items').selectOption('Configs');
  await expect(page.getByText(/Scraper inventory failed.*500/)).toBeVisible();
  await remove(objects);
  service.close();
});
