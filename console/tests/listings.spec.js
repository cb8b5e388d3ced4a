// What the lists of the policy and of subjects must not leave out.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, field, link, region, row, test } from './support/fixtures.js';
import { apply, keelward, lab, object } from './support/tools.js';

async function remove(objects) {
  for (const { kind, metadata } of objects.toReversed()) await keelward(['delete', kind, metadata.name]);
}

test('a Scraper whose last pass failed is not Ready', async ({ visit }, info) => {
  const source = createServer((request, response) => response.writeHead(request.url === '/good' ? 200 : 500).end('[]'));
  await once(source.listen(0, '127.0.0.1').unref(), 'listening');
  const scrapers = ['good', 'bad'].map((name) => ({ name: `${name}-source`, path: `/${name}` }));
  const objects = [
    object('Connection', 'source', { type: 'http', url: `http://127.0.0.1:${source.address().port}` }),
    object('Scope', 'source', { targets: [{ connection: { name: 'source' } }] }),
    object('Role', 'source', { rules: [{ name: 'use', action: 'connection:use', resource: { scopeRef: 'source' } }] }),
    object('RoleBinding', 'source', { role: 'source', subjects: { scrapers: scrapers.map(({ name }) => ({ name })) } }),
    ...scrapers.map(({ name, path }) => object('Scraper', name, { connection: 'source', path, interval: '5m' })),
  ];
  await apply(objects);
  const page = await visit('admin', '/automation/scraper');
  await expect(row(page, 'good-source')).toContainText(/Succeeded.*Ready/);
  await expect(row(page, 'bad-source')).toContainText(/Failed.*500.*Failing/);
  await page.screenshot({ path: info.outputPath('scrapers.png') });
  await link(page, 'bad-source').click();
  await expect(region(page, 'Summary')).toContainText(/Last pass\s*Failed.*500/);
  await expect(page.getByRole('main')).not.toContainText('Ready');
  await remove(objects);
  source.close();
});

test('teams that only a provider maps are listed before anyone is in them', async ({ visit }, info) => {
  const objects = [
    object('IdentityProvider', 'mapper', {
      issuer: `${lab().issuer}/mapper`,
      signIn: { clientId: 'keelward', clientSecret: 'unused', emailDomains: ['mapper.example'] },
      teams: [{ value: 'support', team: 'helpdesk' }],
      teamPatterns: [{ value: 'guild-*', team: 'guild-*' }],
    }),
    object('RoleBinding', 'guild', { role: 'developer', scope: '/acme/payments', subjects: { teams: ['guild-data'] } }),
  ];
  await apply(objects);
  const page = await visit('admin', '/subjects/matrix');
  await expect(link(page, 'helpdesk in payments: No access')).toBeVisible();
  await expect(link(page, 'guild-data in payments: Allowed')).toBeVisible();

  await page.goto('/policy/team');
  for (const team of ['helpdesk', 'guild-data']) await expect(row(page, team)).toContainText(/mapper.*Mapped only/);
  await expect(row(page, 'contractors')).not.toContainText('Mapped only');
  await page.screenshot({ path: info.outputPath('teams.png') });
  await link(page, 'helpdesk').click();
  await link(page, 'create a Team of this name').click();
  await expect(field(page, 'Name')).toHaveValue('helpdesk');
  await remove(objects);
});

test('who can answers for a path, and keeps its question and date on reload', async ({ visit }) => {
  const lead = 'lead@path.example';
  const owns = { role: 'keelward-builtin/owner', scope: '/acme/payments', subjects: { people: [lead] } };
  const binding = object('RoleBinding', 'path-owner', owns);
  await apply([binding]);
  const page = await visit('admin', '/subjects/who-can?action=platform/roleBinding/create');
  await expect(page.getByRole('table', { name: 'Holders' })).toBeVisible();
  await expect(row(page, lead)).toHaveCount(0);
  await field(page, 'Path').fill('/acme/payments');
  await expect(row(page, lead)).toContainText('Allowed');

  await field(page, 'As it was at (empty for now)').fill('soon');
  await expect(page.getByText('“soon” is not a date')).toBeVisible();
  await expect(row(page, lead)).toHaveCount(0);
  await field(page, 'As it was at (empty for now)').fill('2020-03-04 05:06');
  await page.reload();
  await expect(field(page, 'As it was at (empty for now)')).toHaveValue(/^2020-03-04 05:06/);
  await expect(field(page, 'Path')).toHaveValue('/acme/payments');
  await remove([binding]);
});
