// Choosing records in the audit log, and taking them away as a file.

import { button, dialog, expect, expectAccessible, field, link, row, saved, test } from './support/fixtures.js';
import { apply, gatewayKubectl, keelward, keelwardJson, object } from './support/tools.js';

const [READER, PROBER] = ['lou@acme.example', 'pia@acme.example'];
const FORMULA = '=HYPERLINK("x","a,b")\nnext';

const refusalsOf = (principal) => keelwardJson('audit', 'list', '--principal', principal, '--outcome', 'refused');

test.beforeAll(async () => {
  await apply([
    object('Role', 'log-reader', { rules: [{ name: 'log', actions: ['platform/audit/read'] }] }),
    object('RoleBinding', 'log-reader', { role: 'log-reader', subjects: { people: [READER] } }),
  ]);
  const kubectl = await gatewayKubectl(PROBER, 'payments');
  await expect(kubectl('get', '--raw', '/api/v1/namespaces/payments/pods')).rejects.toThrow();
});

test.afterAll(async () => {
  await keelward(['delete', 'rolebinding', 'log-reader']);
  await keelward(['delete', 'role', 'log-reader']);
});

test('someone who may only read the log filters by cluster, and is not refused for browsing', async ({ visit }) => {
  const page = await visit(READER, `/audit?principal=${PROBER}&outcome=refused`);
  await expect(row(page, PROBER).first()).toBeVisible();
  await expect(page.locator('datalist option[value=prod]')).toHaveCount(1);
  await field(page, 'Cluster').fill('removed-long-ago');
  await expect(page.getByText('No record matches')).toBeVisible();
  await field(page, 'Cluster').fill(' prod ');
  await field(page, 'Principal').fill(`${PROBER} `);
  await expect(row(page, PROBER).first()).toBeVisible();

  const needs = { Recordings: 'recording/read', 'Access review': 'access/review', Locks: 'access/review' };
  for (const [tab, action] of Object.entries(needs)) {
    await link(page, tab).click();
    await expect(page.getByRole('main')).toContainText(new RegExp(`You do not have access to this.*${action}`));
    await link(page, 'Open streams').click();
    await expect(page.getByText('No open streams').or(page.getByRole('table'))).toBeVisible();
  }
  expect(await refusalsOf(READER)).toEqual([]);
  expect(await refusalsOf(PROBER)).not.toEqual([]);
});

test('a date alone takes in that whole day where the reader is, and rows say the year and zone', async ({ visit }) => {
  const timeZone = 'Asia/Tokyo';
  const [{ time }] = await refusalsOf(PROBER);
  const day = (offset) => new Date(Date.parse(time) + offset * 86_400_000).toLocaleDateString('sv', { timeZone });
  const page = await visit('admin', `/audit?principal=${PROBER}&outcome=refused`, { timezoneId: timeZone });
  const [record, none] = [row(page, PROBER).first(), page.getByText('No record matches')];
  await expect(record).toContainText(new RegExp(`${day(0).slice(0, 4)}.*GMT\\+9`));

  await field(page, 'From').fill(day(1));
  await expect(none).toBeVisible();
  await field(page, 'From').fill(day(0));
  await field(page, 'To').fill(day(0));
  await expect(record).toBeVisible();
  expect(new URL(page.url()).searchParams.get('until')).toBe(`${day(0)}T15:00:00.000Z`);
  await field(page, 'To').fill(day(-1));
  await expect(none).toBeVisible();

  await field(page, 'To').fill('2030-02-30');
  await expect(page.getByText('“2030-02-30” is not a date')).toBeVisible();
  await expect(button(page, 'Export')).toBeDisabled();
  await button(page, 'All time').click();
  await expect(field(page, 'From')).toHaveValue('');
  await expect(record).toBeVisible();

  await link(page, 'Recordings').click();
  await field(page, 'From').fill('yesterday');
  await expect(page.getByText('“yesterday” is not a date')).toBeVisible();
  await field(page, 'From').fill(day(2));
  await expect(page.getByText('No recording matches')).toBeVisible();
});

test('an export has what the filters select, and no cell of its CSV is a formula', async ({ visit }) => {
  const token = await keelward(['token', 'create', '--for', PROBER, '--only', 'reader', '--description', FORMULA]);
  await expect(keelward(['audit', 'list'], '', token)).rejects.toThrow();
  const expected = await refusalsOf(PROBER);

  const page = await visit(READER, `/audit?principal=${PROBER}&outcome=refused`);
  await button(page, 'Export').click();
  await expectAccessible(page);
  const lines = await saved(page, 'Save the file');
  const records = lines.text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines.name).toMatch(/^audit-\d{8}T\d{6}Z\.jsonl$/);
  expect(records.map(({ id }) => id)).toEqual(expected.map(({ id }) => id));
  expect(records.at(-1).credentialDescription).toBe(FORMULA);
  await expect(dialog(page)).toContainText(`all that the filters select: ${expected.length} records`);
  await button(page, 'Done').click();

  await button(page, 'Export').click();
  await field(page, 'Format').selectOption('csv');
  const csv = (await saved(page, 'Save the file')).text.trimEnd().split('\n');
  const [headings] = (await keelward(['audit', 'list', '--principal', PROBER, '-o', 'csv'])).split('\n');
  expect(csv).toHaveLength(expected.length + 1);
  expect(csv[0]).toBe(headings);
  expect(csv.at(-1)).toContain(String.raw`,"'=HYPERLINK(""x"",""a,b"")\nnext"`);
});

test('an export goes past one page, and says where it stops if it is not whole', async ({ visit }) => {
  const page = await visit(READER, '/audit?principal=nobody@acme.example');
  await expect(page.getByText('No record matches')).toBeVisible();
  let newest;
  await page.route('**/graphql', (route) => {
    const { operationName, variables } = route.request().postDataJSON();
    if (operationName !== 'Audit' || variables.first === 1_000) return route.fallback();
    const last = (variables.before ?? newest + 1) - 1;
    const length = Math.min(variables.first, last);
    const audit = Array.from({ length }, (_, index) => ({
      id: last - length + index + 1,
      time: '2030-01-31T12:00:00Z',
    }));
    return route.fulfill({ json: { data: { audit } } });
  });
  const exportLogOf = async (size) => {
    newest = size;
    await button(page, 'Export').click();
    const { name, text } = await saved(page, 'Save the file');
    const lines = text.trimEnd().split('\n');
    return { isPartial: name.includes('partial'), length: lines.length, first: JSON.parse(lines[0]).id };
  };

  expect(await exportLogOf(50_000)).toEqual({ isPartial: false, length: 50_000, first: 1 });
  await button(page, 'Done').click();
  expect(await exportLogOf(50_001)).toEqual({ isPartial: true, length: 50_000, first: 2 });
  await expect(dialog(page)).toContainText(/not whole.*back to record 2 of Jan 31, 2030/);
});
