// What holds for every page. The screenshots go to test-results/, to be looked at after a change of style.

import { button, expect, expectAccessible, field, link, PHONE, row, test } from './support/fixtures.js';
import { apply, keelward, object } from './support/tools.js';

const LAPTOP = { width: 1280, height: 800 };
const REVEAL = 'action=k8s/secrets/reveal&cluster=prod&namespace=payments';

/** Each with who opens it, and words that only its loaded state has. */
const PAGES = {
  'my-access': ['cy@contractor.example', '/', 'Needs 1 approval'],
  requests: ['admin', '/requests', 'Waiting for you'],
  workloads: ['admin', '/workloads', 'catalog'],
  workload: ['admin', '/workloads/prod/payments/Deployment/checkout', 'Restarts'],
  events: ['admin', '/workloads/events', 'Last seen'],
  helm: ['admin', '/helm', 'No releases here'],
  repositories: ['admin', '/helm/repositories', 'No repositories'],
  playbooks: ['admin', '/automation/playbook', 'overreach'],
  runs: ['admin', '/automation/runs', /Started by|No runs yet/],
  catalogue: ['admin', '/automation/catalogue', 'team=storefront'],
  explain: ['admin', `/subjects?as=cy@contractor.example&${REVEAL}`, 'Overridden'],
  'who-can': ['admin', `/subjects/who-can?${REVEAL}`, 'Indirectly'],
  matrix: ['admin', '/subjects/matrix?action=k8s/pods/exec', 'contractors'],
  holdings: ['admin', '/subjects/holdings?as=cy@contractor.example', 'May ask'],
  people: ['admin', '/subjects/people', 'cy@contractor.example'],
  bindings: ['admin', '/policy/rolebinding', 'payments-developers'],
  binding: ['admin', '/policy/rolebinding/default/no-contractor-secrets', 'apiVersion'],
  role: ['admin', '/policy/role/default/developer', 'apiVersion'],
  teams: ['admin', '/policy/team', 'dee@acme.example'],
  warnings: ['admin', '/policy/warnings', 'no-contractor-secrets'],
  history: ['admin', '/policy/history', 'Author'],
  clusters: ['admin', '/clusters', 'env=prod'],
  cluster: ['admin', '/clusters/prod', 'API server'],
  audit: ['admin', '/audit', 'to a bar'],
  recordings: ['admin', '/audit/recordings', /Started|No recording matches/],
  review: ['admin', '/audit/review', 'Last used'],
  missing: ['admin', '/no/such/page', 'There is no page'],
};

/** Those of the chosen boxes whose content is wider than they are, or than the screen. */
const cutOff = (page, selector) =>
  page
    .locator(selector)
    .evaluateAll((boxes) =>
      boxes
        .filter((box) => box.scrollWidth > box.clientWidth + 1 || box.getBoundingClientRect().right > innerWidth)
        .map((box) => box.ariaLabel),
    );

/** The addresses in tables that run over more than one line. One with a hyphen may break there. */
const brokenAddresses = (page) =>
  page.locator('td').evaluateAll((cells) => {
    const broken = [];
    for (const cell of cells) {
      const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
      while (texts.nextNode()) {
        for (const { 0: address, index } of texts.currentNode.data.matchAll(/\w+@[\w.]+/g)) {
          const range = new Range();
          range.setStart(texts.currentNode, index);
          range.setEnd(texts.currentNode, index + address.length);
          if (range.getClientRects().length > 1) broken.push(address);
        }
      }
    }
    return broken;
  });

test('every page is accessible in light and in dark, and fits a laptop and a phone', async ({ visit }, info) => {
  const browsers = {};
  for (const [name, [who, path, words]] of Object.entries(PAGES)) {
    await test.step(name, async () => {
      const page = (browsers[who] ??= await visit(who, '/'));
      await expect(page.getByRole('heading', { level: 1 })).toBeVisible();
      await page.evaluate((to) => history.pushState(null, '', to), path);
      await expect(page.getByRole('main')).toContainText(words);
      for (const colorScheme of ['light', 'dark']) {
        await page.emulateMedia({ colorScheme });
        await expectAccessible(
          page,
          colorScheme === 'dark' ? { runOnly: ['color-contrast', 'link-in-text-block'] } : {},
        );
        await page.screenshot({ path: info.outputPath(`${name}-${colorScheme}.png`) });
      }
      for (const viewport of [PHONE.viewport, LAPTOP]) {
        await page.setViewportSize(viewport);
        // On a laptop, a table of long names may scroll sideways. Its buttons stay in view.
        const mustFit = viewport === LAPTOP ? '.tabs' : '.tabs, .table-scroll';
        expect.soft(await cutOff(page, mustFit), `${name} at ${viewport.width}`).toEqual([]);
        expect.soft(await brokenAddresses(page), `${name} at ${viewport.width}`).toEqual([]);
        if (viewport !== LAPTOP) await page.screenshot({ path: info.outputPath(`${name}-phone.png`) });
      }
    });
  }
});

test('the theme can differ from the system’s, and is remembered', async ({ visit }) => {
  const page = await visit('ana@acme.example', '/', { colorScheme: 'light' });
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await button(page, 'Switch theme').click();
  await page.reload();
  await expect.poll(background).not.toBe(light);
  await button(page, 'Switch theme').click();
  await expect.poll(background).toBe(light);
});

test('a page says that it is loading, then that it failed, and recovers', async ({ visit, complaints }) => {
  const page = await visit('admin', '/');
  await expect(row(page, 'admins')).toBeVisible();
  await expect(link(page, 'Clusters')).toBeVisible();
  let cut;
  const isCut = new Promise((resolve) => (cut = resolve));
  await page.route('**/graphql', (route) => isCut.then(() => route.abort()));
  await link(page, 'Clusters').click();
  await expect(page.getByRole('heading', { name: 'Clusters' })).toBeVisible();
  await expect(page.getByRole('status', { name: 'Loading' })).toBeVisible();
  cut();
  await expect(page.getByRole('alert')).toContainText('Keelward cannot be reached');
  await link(page, 'Policy').click();
  await expect(button(page, 'Try again')).toBeVisible();

  await page.unrouteAll({ behavior: 'wait' });
  await button(page, 'Try again').click();
  await expect(row(page, 'payments-developers')).toBeVisible();
  expect(complaints.splice(0).filter((text) => !text.includes('ERR_FAILED'))).toEqual([]);
});

test('a table of 10,000 rows draws few of them, and scrolls, sorts and filters', async ({ visit }) => {
  const members = Array.from({ length: 10_000 }, (_, index) => `user-${index}@crowd.example`);
  await apply([object('Team', 'crowd', { members })]);
  const page = await visit('admin', '/policy/team/-/crowd');
  await expect(page.getByText('10,000 rows')).toBeVisible();
  expect(await page.getByRole('row').count()).toBeLessThan(60);

  await button(page, 'Member').dblclick();
  await expect(row(page, 'user-').first()).toContainText('user-9999@');
  await page.getByRole('group', { name: 'Members' }).press('End');
  await expect(row(page, 'user-0@')).toBeInViewport();
  await field(page, 'Filter Members').fill('user-4242');
  await expect(row(page, 'user-')).toHaveText([/^user-4242@/]);
  await keelward(['delete', 'team', 'crowd']);
});
