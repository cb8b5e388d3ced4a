// Recorded shells: the policy, the list, the search, the player, and watching and ending a live one.

import { createHash } from 'node:crypto';
import {
  button,
  confirm,
  dialog,
  expect,
  expectAccessible,
  field,
  link,
  needsPods,
  PHONE,
  region,
  row,
  saved,
  test,
} from './support/fixtures.js';
import { apply, gatewayKubectl, keelward, kubectl, object } from './support/tools.js';

const [OPERATOR, AUDITOR] = ['rex@acme.example', 'aud@acme.example'];
const MARKUP = '<img src=x onerror=alert(1)>';
const REFUSED = 'You do not have access to this';

const AUDITORS = object('RoleBinding', 'recordings-auditor', {
  role: 'keelward-builtin/auditor',
  subjects: { people: [AUDITOR] },
});
const SCENE = [
  object('RecordingPolicy', 'payments', { clusterSelector: 'env=prod', scope: '/acme/payments' }),
  object('RoleBinding', 'recordings-operator', {
    role: 'keelward-builtin/apps-operator',
    scope: '/acme/payments',
    subjects: { people: [OPERATOR] },
  }),
  AUDITORS,
];

test.beforeAll(() => apply(SCENE, '--wait'));
test.afterAll(async () => {
  for (const { kind, metadata } of SCENE) await keelward(['delete', kind, metadata.name]);
});

const screenOf = (page) => page.getByRole('group', { name: 'Recorded screen' }).locator('.xterm-rows');
const fact = (within, name) => within.locator(`dt:text-is("${name}") + dd`);
const isReading = (sent) => new URL(sent.url()).pathname.startsWith('/recordings/');

const checkoutPod = () =>
  kubectl('get', 'pods', '-n', 'payments', '-l', 'app=checkout', '-o', 'jsonpath={.items[0].metadata.name}');

/** Runs a script in the pod, with no terminal. */
async function exec(script, input = '') {
  const asOperator = await gatewayKubectl(OPERATOR, 'payments');
  return asOperator.withInput(input, 'exec', '-i', await checkoutPod(), '--', 'sh', '-c', script);
}

async function openTerminal(visit) {
  const page = await visit(OPERATOR, '/workloads/pods?cluster=prod&namespace=payments');
  await page.getByRole('link', { name: /^checkout-/ }).click();
  await link(page, 'Terminal').click();
  await button(page, 'Open terminal').click();
  await expect(page.getByText('Connected', { exact: true })).toBeVisible();
  await expect(page.getByRole('group', { name: 'Terminal in app' }).locator('.xterm-rows')).toContainText(/recorded/i);
  return page;
}

async function openNewest(visit, who, options) {
  const page = await visit(who, `/audit/recordings?principal=${OPERATOR}`, options);
  await row(page, OPERATOR).first().getByRole('link').click();
  await expect(region(page, 'Details')).toBeVisible();
  return page;
}

async function seekToEnd(page) {
  await expect(button(page, 'Download .cast')).toBeEnabled();
  await field(page, 'Position').press('End');
}

test('a RecordingPolicy is listed, made and deleted like any other kind', async ({ visit }) => {
  const page = await visit('admin', '/policy');
  await link(page, 'Recording policies').click();
  await expect(row(page, 'payments')).toContainText(/env=prod.*\/acme\/payments.*Ready/);
  await link(page, 'New RecordingPolicy').click();
  await page
    .getByRole('textbox', { name: 'Definition in YAML' })
    .fill(JSON.stringify(object('RecordingPolicy', 'all', {})));
  await button(page, 'Save').click();
  await expect(fact(page, 'Clusters')).toHaveText('All');
  await expect(fact(page, 'Where')).toHaveText('/');
  await button(page, 'Delete').click();
  await confirm(page, 'all', 'Delete');
  await expect(link(page, 'payments')).toBeVisible();
  await expect(link(page, 'all')).toHaveCount(0);
});

test('a shell in the console is recorded, replayed, searched and downloaded', async ({ visit }, info) => {
  needsPods();
  const shell = await openTerminal(visit);
  await shell.keyboard.type('echo "first $((6 * 7))"; sleep 6; echo "second $((7 * 8))"; sleep 1; clear\n');
  await expect(shell.getByText('second 56')).toBeVisible();
  await expect(shell.getByText('second 56')).toHaveCount(0);
  await shell.setViewportSize({ width: 1000, height: 700 });
  const shellRows = shell.locator('.xterm-rows > div');
  await expect.poll(() => shellRows.count()).toBeLessThan(22);
  await shell.keyboard.type('echo "last $((8 * 9))"; exit 3\n');
  await expect(button(shell, 'Open terminal')).toBeVisible();

  const page = await openNewest(visit, AUDITOR);
  const screen = screenOf(page);
  await expect(fact(page, 'Exit status')).toHaveText('3');
  await expect(fact(page, 'Container')).toHaveText('app');
  await seekToEnd(page);
  await expect(screen).toContainText('last 72');
  await expect(screen).not.toContainText('first 42');
  await expect(screen.locator('> div')).toHaveCount(await shellRows.count());

  // Going back undoes both the output and the resize.
  await field(page, 'Position').press('Home');
  await expect(screen).not.toContainText('last 72');
  await button(page, 'Play').click();
  await expect(screen).toContainText('first 42');
  expect(await screen.locator('> div').count()).toBeGreaterThan(await shellRows.count());
  // The pause of six seconds is cut to two.
  await expect(screen).toContainText('second 56', { timeout: 4_500 });
  await expect(button(page, 'Play')).toBeVisible();

  await field(page, 'Skip idle time').uncheck();
  await button(page, 'Play').click();
  await expect(screen).toContainText('first 42');
  await page.waitForTimeout(3_000);
  await button(page, 'Pause').click();
  await expect(screen).not.toContainText('second 56');
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('player.png'), fullPage: true });
  await field(page, 'Speed').selectOption('8');
  await button(page, 'Play').click();
  await expect(screen).toContainText('last 72', { timeout: 3_000 });

  const id = await fact(page, 'Recording ID').innerText();
  const file = await saved(page, 'Download .cast');
  expect(file.name).toBe(`${id}.cast`);
  expect(file.text.trim()).toBe(await keelward(['recordings', 'export', id]));

  await link(page, 'Recordings').click();
  await field(page, 'Text in the recording').fill('nobody typed this');
  await button(page, 'Search').click();
  await expect(page.getByText('0 matching recordings. The search has finished.')).toBeVisible();
  await field(page, 'Text in the recording').fill('second 56');
  await button(page, 'Search').click();
  await expect(page.getByText('1 matching recording. The search has finished.')).toBeVisible();
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('search.png') });
  await link(page, 'second 56').click();
  await expect(screen).toContainText('second 56');

  await page.goto(`/audit?principal=${OPERATOR}&outcome=closed&action=exec`);
  await row(page, OPERATOR).first().getByRole('button').click();
  await expect(fact(dialog(page), 'Exit status')).toHaveText('3');
  await expect(fact(dialog(page), 'Duration')).toHaveText(/\ds$/);
  await expect(fact(dialog(page), 'Recording’s digest')).not.toBeEmpty();
  await page.screenshot({ path: info.outputPath('record.png') });
  await link(dialog(page), id).click();
  await expect(fact(page, 'Recording ID')).toHaveText(id);
});

test('a live shell is watched, and ended by an admin but not by an auditor', async ({ visit }, info) => {
  needsPods();
  const shell = await openTerminal(visit);
  const [admin, auditor] = [await openNewest(visit, 'admin'), await openNewest(visit, AUDITOR)];
  await shell.keyboard.type('echo "live $((6 * 7))"\n');
  for (const page of [admin, auditor]) {
    await expect(page.getByText('Watching live')).toBeVisible();
    await expect(screenOf(page)).toContainText('live 42');
    await expect(button(page, 'Download .cast')).toBeDisabled();
  }
  await expect(button(admin, 'End shell')).toBeVisible();
  await expect(button(auditor, 'End shell')).toHaveAttribute('aria-disabled', 'true');

  const readings = [];
  auditor.on('request', (sent) => isReading(sent) && readings.push(sent));
  await button(auditor, 'Pause').click();
  await shell.keyboard.type('echo "later $((7 * 8))"\n');
  await expect(screenOf(admin)).toContainText('later 56');
  await expect(screenOf(auditor)).not.toContainText('later 56');
  await button(auditor, 'Watch live').click();
  await expect(screenOf(auditor)).toContainText('later 56');

  await button(admin, 'End shell').click();
  await expect(dialog(admin)).toContainText(
    `${OPERATOR} off from their shell in prod / payments / ${await checkoutPod()}`,
  );
  await expectAccessible(admin);
  await admin.screenshot({ path: info.outputPath('end.png') });
  await button(dialog(admin), 'End shell').click();
  await expect(shell.getByText('the shell was closed')).toBeVisible();
  for (const page of [admin, auditor]) {
    await expect(page.getByText('Why it ended:')).toBeVisible();
    await expect(page.getByText('Watching live')).toHaveCount(0);
    await expect(button(page, 'End shell')).toHaveCount(0);
    await expect(button(page, 'Download .cast')).toBeEnabled();
  }
  // Each reading is audited, so neither pausing nor the end of the shell makes another.
  expect(readings).toEqual([]);
  await auditor.screenshot({ path: info.outputPath('ended.png'), fullPage: true });
});

test('input is listed apart from output, and a binary transfer by its size and hash', async ({ visit }, info) => {
  needsPods();
  await exec('cat >/dev/null; echo one; echo two', `${MARKUP}\u202e\n`);
  const page = await openNewest(visit, AUDITOR, PHONE);
  await expect(row(region(page, 'Input and markers'), MARKUP)).toContainText(`Input${MARKUP}\\u{202e}`);
  await expect(screenOf(page).locator('> div').nth(1)).toHaveText(/^two/);
  await expect(screenOf(page)).not.toContainText(MARKUP);
  await expect(fact(page, 'Exit status')).toHaveText('0');
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('input.png'), fullPage: true });

  const bytes = Buffer.from(Array.from({ length: 4096 }, (_, index) => index % 256));
  await exec('cat >/dev/null', bytes);
  const copy = await openNewest(visit, AUDITOR);
  const sha256 = createHash('sha256').update(bytes).digest('hex');
  await expect(row(region(copy, 'Binary transfers'), sha256)).toContainText('4,096 bytes');
  await copy.screenshot({ path: info.outputPath('transfer.png'), fullPage: true });
});

test('a recording draws, and does nothing else to its viewer', async ({ visit }) => {
  needsPods();
  const clipboard = `\\033]52;c;${btoa('planted')}\\007`;
  const hyperlink = '\\033]8;;https://example.invalid/\\007press here\\033]8;;\\007';
  const title = '\\033]0;planted\\007';
  const endlessScroll = '\\033[2000000000S';
  await exec(`printf '${hyperlink}${clipboard}${title}${endlessScroll}\\n%s\\n' '${MARKUP}'`);
  const page = await openNewest(visit, AUDITOR, { permissions: ['clipboard-read', 'clipboard-write'] });
  await page.evaluate(() => navigator.clipboard.writeText('mine'));
  const prompts = [];
  page.on('dialog', (prompt) => (prompts.push(prompt.message()), prompt.dismiss()));
  await seekToEnd(page);
  await expect(screenOf(page)).toContainText(MARKUP);
  const { x, y } = await screenOf(page).getByText('press here').boundingBox();
  await page.mouse.move(x + 10, y + 8, { steps: 3 });
  await page.mouse.click(x + 10, y + 8, { delay: 100 });
  expect(prompts).toEqual([]);
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe('mine');
  await expect(page).toHaveTitle('Recording · Keelward');
});

test('a part of a recording is never passed off as the whole', async ({ visit }, info) => {
  needsPods();
  await exec('echo whole');
  const page = await openNewest(visit, AUDITOR);
  const { text } = await saved(page, 'Download .cast');
  await page.route('**/recordings/*', (route) =>
    isReading(route.request()) ? route.fulfill({ body: `${text}[9, "o", "cut sh` }) : route.fallback(),
  );
  await page.reload();
  await expect(page.getByRole('alert')).toContainText('This is not the whole recording: the transfer broke off');
  await expect(button(page, 'Download .cast')).toBeDisabled();
  await page.unrouteAll();
  await button(page, 'Try again').click();
  await expect(button(page, 'Download .cast')).toBeEnabled();

  for (const [state, warning] of [
    ['interrupted', 'its last seconds may be missing'],
    ['altered', 'It cannot be replayed'],
  ]) {
    await page.route('**/graphql', async (route) => {
      if (route.request().postDataJSON().operationName !== 'Recording') return route.fallback();
      const json = await (await route.fetch()).json();
      json.data.recording.state = state;
      return route.fulfill({ json });
    });
    await page.reload();
    await expect(page.getByText(warning)).toBeVisible();
  }
  await expect(region(page, 'Details')).toHaveCount(0);
  await page.unrouteAll({ behavior: 'wait' });

  await exec('yes "a line of output that is repeated many times" | head -c 33000000');
  const large = await openNewest(visit, AUDITOR);
  await expect(large.getByText('The console reads the first 32 MB')).toBeVisible();
  const id = await fact(large, 'Recording ID').innerText();
  await expect(large.getByText(`keelward recordings export ${id}`)).toBeVisible();
  await expect(button(large, 'Download .cast')).toBeDisabled();
  await large.screenshot({ path: info.outputPath('large.png') });
});

test('a search says what it has not covered', async ({ visit }) => {
  const page = await visit(AUDITOR, '/audit/recordings');
  const parts = { first: { faults: ['recording r1 is damaged'], next: 'second' }, second: { faults: [], next: null } };
  let isDown = true;
  await page.route('**/graphql', (route) => {
    const { operationName, variables } = route.request().postDataJSON();
    if (operationName !== 'SearchRecordings') return route.fallback();
    if (variables.before && isDown) return route.fulfill({ json: { errors: [{ message: 'the store is down' }] } });
    return route.fulfill({
      json: { data: { searchRecordings: { matches: [], ...parts[variables.before ?? 'first'] } } },
    });
  });
  await field(page, 'Text in the recording').fill('anything');
  await button(page, 'Search').click();
  await expect(page.getByText('Older recordings have not been searched')).toBeVisible();
  await expect(page.getByText('No match')).toHaveCount(0);
  isDown = false;
  await button(page, 'Search older').click();
  await expect(page.getByText('No match in those that could be searched')).toBeVisible();
  await expect(page.getByRole('alert')).toContainText('recording r1 is damaged');
});

test('a recording is refused to the one who was recorded, and goes when the right to it ends', async ({ visit }) => {
  needsPods();
  await exec('echo "private $((6 * 7))"');
  const auditor = await openNewest(visit, AUDITOR);
  await seekToEnd(auditor);
  await expect(screenOf(auditor)).toContainText('private 42');
  const searcher = await visit(AUDITOR, '/audit/recordings?text=private+42');
  await expect(link(searcher, 'private 42')).toBeVisible();

  for (const path of [new URL(auditor.url()).pathname, '/audit/recordings', '/audit/recordings?text=private']) {
    const operator = await visit(OPERATOR, path);
    await expect(operator.getByRole('main')).toContainText(/You do not have access to this.*platform\/recording\/read/);
  }

  await keelward(['delete', AUDITORS.kind, AUDITORS.metadata.name]);
  try {
    for (const page of [auditor, searcher]) {
      await expect(page.getByText(REFUSED)).toBeVisible();
      await expect(page.getByText('private 42')).toHaveCount(0);
    }
  } finally {
    await apply([AUDITORS]);
  }
});
