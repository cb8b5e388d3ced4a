// The sidebar, and what stands in for a page that fails.

import { button, expect, link, test } from './support/fixtures.js';
import { apply, keelward, keelwardJson, object } from './support/tools.js';

const [DEVELOPER, LOCKER] = ['zia@acme.example', 'zac@acme.example'];

const SCENE = [
  object('Role', 'locker', { rules: [{ name: 'lock', action: 'platform/lock/write' }] }),
  object('RoleBinding', 'zac-locks', { role: 'locker', subjects: { people: [LOCKER] } }),
  object('RoleBinding', 'zia-develops', {
    role: 'developer',
    scope: '/acme/payments',
    subjects: { people: [DEVELOPER] },
  }),
];

test.beforeAll(() => apply(SCENE, '--wait'));
test.afterAll(async () => {
  for (const { kind, metadata } of SCENE.toReversed()) await keelward(['delete', kind, metadata.name]);
});

const sidebar = (page) => page.getByRole('navigation', { name: 'Sections' });
const refusalsOf = (who) => keelwardJson('audit', 'list', '--principal', who, '--outcome', 'refused');

test('the sidebar leads only to pages that answer, and browsing them is never refused', async ({ visit }) => {
  const page = await visit(DEVELOPER, '/');
  await expect(link(sidebar(page), 'Workloads')).toBeVisible();
  await expect(sidebar(page)).not.toContainText(/Automation|Policy|Clusters|Audit/);
  for (const section of await sidebar(page).getByRole('link').all()) {
    await section.click();
    await expect(section).toHaveAttribute('aria-current', 'page');
    await expect(page.getByRole('heading', { level: 1 })).toBeVisible();
    await expect(page.getByRole('status', { name: 'Loading' })).toHaveCount(0);
    await expect(page.getByRole('main')).not.toContainText('You do not have access');
  }
  expect(await refusalsOf(DEVELOPER)).toEqual([]);

  await page.goto('/policy/team');
  await expect(page.getByText('You do not have access to this')).toBeVisible();
  await expect.poll(() => refusalsOf(DEVELOPER)).not.toEqual([]);

  const locker = await visit(LOCKER, '/');
  await expect(link(sidebar(locker), 'Audit')).toHaveAttribute('href', '/audit/locks');
  await expect(link(sidebar(locker), 'Workloads')).toHaveCount(0);
});

test('a page whose script cannot be fetched says so in plain words, and reloads', async ({ visit, complaints }) => {
  const page = await visit('admin', '/');
  await expect(link(page, 'Clusters')).toBeVisible();
  await page.route('**/*.js', (route) => route.abort());
  await link(page, 'Clusters').click();
  await expect(page.getByRole('alert')).toContainText('This page could not be shown');
  await expect(page.getByRole('alert')).not.toContainText(/fetch|module|\.js/);
  await page.unrouteAll({ behavior: 'wait' });
  await button(page, 'Reload').click();
  await expect(page.getByText('env=prod')).toBeVisible();
  expect(complaints.splice(0).filter((text) => !/ERR_FAILED|dynamically imported|preload/.test(text))).toEqual([]);
});
