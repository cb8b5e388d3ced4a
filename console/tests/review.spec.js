// The access review, the list of people, and what the Role `auditor` finds.

import { button, expect, expectAccessible, field, link, row, saved, test } from './support/fixtures.js';
import { apply, gatewayKubectl, keelward, lab, object, tokenFor } from './support/tools.js';

const [AUDITOR, USER, IDLER] = ['ora@acme.example', 'uma@acme.example', 'ida@acme.example'];
const MARKUP = '<img src=x onerror=alert(1)>';

const reader = (name, person) =>
  object('RoleBinding', name, { role: 'keelward-builtin/reader', scope: '/acme', subjects: { people: [person] } });

const SCENE = [
  object('RoleBinding', 'review-auditor', { role: 'keelward-builtin/auditor', subjects: { people: [AUDITOR] } }),
  reader('review-used', USER),
  reader('review-idle', IDLER),
];

test.beforeAll(() => apply(SCENE, '--wait'));
test.afterAll(async () => {
  for (const { kind, metadata } of SCENE) await keelward(['delete', kind, metadata.name]);
});

const isReview = (sent) => sent.postData()?.includes('"operationName":"AccessReview"');
const nextReview = async (page) =>
  (await (await page.waitForResponse((answer) => isReview(answer.request()))).json()).data.accessReview;

test('a review shows rights and their last use, now or earlier, and exports what it shows', async ({ visit }, info) => {
  const asUser = await gatewayKubectl(USER, 'payments');
  await asUser('get', 'pods');
  const page = await visit(AUDITOR, '/audit');
  const answer = nextReview(page);
  await link(page, 'Access review').click();
  const first = await answer;
  await expect(page.getByText(`${first.rows.length} rows as of`)).toBeVisible();
  await page.screenshot({ path: info.outputPath('review.png') });

  await field(page, 'Status').selectOption('Stand-in');
  await expect(row(page, 'team:sre').first()).toContainText('Stands for anyone');
  await expect(row(page, 'Not since')).toHaveCount(0);
  await field(page, 'Status').selectOption('Any');
  await field(page, 'Principal contains').fill(IDLER);
  await expect(row(page, 'review-idle').first()).toContainText('Not since');
  await field(page, 'Principal contains').fill(USER);
  await expect(row(page, 'review-used').filter({ hasNotText: 'Not since' }).first()).toContainText('Allowed');
  await field(page, 'Principal contains').fill('cy@');
  await expect(row(page, 'payments-developers').filter({ hasText: 'Limited by no-contractor-secrets' })).toBeVisible();
  await expect(row(page, 'payments-shell').first()).toContainText('May ask');
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('filtered.png') });
  await field(page, 'Effect').selectOption('Denied');
  await expect(row(page, 'cy@')).toHaveText([/no-contractor-secrets/]);

  // The review on the screen is of one moment, and so is its file, whatever changes meanwhile.
  await page.waitForTimeout(1_100);
  const before = new Date().toISOString();
  await apply([reader('review-late', 'lee@acme.example')], '--wait');
  const file = await saved(page, 'Export CSV');
  expect(file).toEqual({ name: expect.stringMatching(/^access-review-\d{8}T\d{6}Z\.csv$/), text: first.csv });

  await field(page, 'Effect').selectOption('Any');
  await field(page, 'Principal contains').fill('lee@');
  await expect(page.getByText('No row matches the filters')).toBeVisible();
  await button(page, 'Review').click();
  await expect(row(page, 'review-late').first()).toBeVisible();
  expect((await saved(page, 'Export CSV')).text).toContain('review-late');

  const typed = await page.evaluate((at) => new Date(at).toLocaleString('sv').replace(' ', 'T'), before);
  await field(page, 'As it was at (empty for now)').fill(typed.replace(/:00$/, ''));
  await button(page, 'Review').click();
  await expect(page.getByText('No row matches the filters')).toBeVisible();
  const at = new URL(page.url()).searchParams.get('at');
  expect((await saved(page, 'Export CSV')).text.trim()).toBe(await keelward(['review', '-o', 'csv', '--at', at]));
  await keelward(['delete', 'rolebinding', 'review-late']);
});

test('a review of 50,000 rows draws few of them', async ({ visit }) => {
  const page = await visit(AUDITOR, '/audit');
  await page.route('**/graphql', async (route) => {
    if (!isReview(route.request())) return route.fallback();
    const json = await (await route.fetch()).json();
    const review = json.data.accessReview;
    review.rows = Array.from({ length: 50_000 }, (_, index) => ({ ...review.rows[0], principal: `user-${index}@` }));
    return route.fulfill({ json });
  });
  await link(page, 'Access review').click();
  await expect(page.getByText('50,000 rows as of')).toBeVisible();
  expect(await page.getByRole('row').count()).toBeLessThan(60);
  await field(page, 'Principal contains').fill('user-49999');
  await expect(page.getByText('The filters leave 1 of 50,000 rows.')).toBeVisible();
  await expect(row(page, 'user-')).toHaveText([/^user-49999@/]);
});

test('people are listed, and a lock is told from a departure', async ({ visit }, info) => {
  const [locked, departed] = ['lox@acme.example', 'dep@hq.acme.example'];
  const admin = await visit('admin', '/');
  const secret = await keelward(['token', 'create', '--scim', 'acme']);
  const send = async (method, path, data) => {
    const headers = { authorization: `Bearer ${secret}` };
    const answer = await admin.request.fetch(lab().url + path, { method, headers, data });
    expect(answer.ok(), await answer.text()).toBe(true);
    return answer.json();
  };
  const user = { schemas: ['urn:ietf:params:scim:schemas:core:2.0:User'], userName: departed, active: true };
  const { id } = await send('POST', '/scim/v2/Users', user);
  await tokenFor(locked);
  await keelward(['lock', locked, '--reason', MARKUP]);

  const page = await visit(AUDITOR, '/subjects');
  await link(page, 'People').click();
  await field(page, 'Status').selectOption('Pending');
  await expect(row(page, locked)).toHaveCount(0);
  await expect(row(page, departed)).toContainText(/Pending.*acme.*Provisioned by SCIM/);
  await send('PUT', `/scim/v2/Users/${id}`, { ...user, active: false });
  await expect(row(page, departed)).toHaveCount(0);
  await field(page, 'Status').selectOption('Departed');
  await expect(row(page, '@')).toHaveText([/^dep@.*Departed/]);
  await field(page, 'Status').selectOption('Locked');
  await expect(row(page, '@')).toHaveText([/^lox@.*Locked/]);
  await expect(row(page, locked)).toContainText(MARKUP);
  await field(page, 'Status').selectOption('Any');
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('people.png') });
  await keelward(['unlock', locked]);
});

test('an auditor finds every page of evidence and is offered no change, and others are refused', async ({ visit }) => {
  const pages = [
    ['Audit', 'Log', 'to a bar'],
    ['Audit', 'Recordings', /Started|No recording matches/],
    ['Audit', 'Access review', 'Last used'],
    ['Audit', 'Locks', /Locked by|Nobody is locked/],
    ['Subjects', 'People', 'Last confirmed'],
    ['Policy', 'Recording policies', /No recording policies yet|Description/],
  ];
  const auditor = await visit(AUDITOR, '/');
  for (const [section, view, words] of pages) {
    await link(auditor, section).click();
    await link(auditor, view).click();
    await expect(auditor.getByRole('main')).toContainText(words);
  }
  await expect(link(auditor, 'New RecordingPolicy')).toHaveCount(0);
  await link(auditor, 'Audit').click();
  await expect(button(auditor, 'Lock someone')).toHaveAttribute('aria-disabled', 'true');

  const other = await visit(USER, '/audit/review');
  await expect(other.getByRole('main')).toContainText(/You do not have access to this.*platform\/access\/review/);
  await expect(button(other, 'Export CSV')).toHaveCount(0);
});
