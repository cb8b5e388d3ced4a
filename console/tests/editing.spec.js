// No edit of the policy is lost: neither someone else's, nor what has been typed.

import { button, dialog, expect, expectAccessible, field, link, region, row, test } from './support/fixtures.js';
import { apply, keelward, keelwardJson, object } from './support/tools.js';

const editorOf = (page) => page.getByRole('textbox', { name: 'Definition in YAML' });
const conflict = (page) => region(page, 'Changed meanwhile');
const setTeam = (name, ...members) => apply([object('Team', name, { members })]);
const membersOf = async (name) => (await keelwardJson('get', 'team', name)).spec.members;
const [ANN, BOB, CAT] = ['ann', 'bob', 'cat'].map((name) => `${name}@edit.example`);

/** A page that hears of no change, so that only the server can notice one. */
async function visitUnconnected(visit, path) {
  const page = await visit('admin', '/policy/team');
  await expect(row(page, 'contractors')).toBeVisible();
  await page.routeWebSocket(/./, () => {});
  await page.goto(path);
  return page;
}

test('a save from an old version is refused, also after a failed one', async ({ visit }, info) => {
  await setTeam('shared', ANN);
  const page = await visitUnconnected(visit, '/policy/team/-/shared/edit');
  await field(page, 'Members').fill(`${ANN}\n${BOB}`);
  await expect(button(page, 'Save')).toBeEnabled();
  const outage = { errors: [{ message: 'the database is away', extensions: { code: 'UNAVAILABLE' } }] };
  await page.route('**/graphql', (route) => route.fulfill({ json: outage }), { times: 1 });
  await button(page, 'Save').click();
  await expect(page.getByRole('alert')).toContainText('database is away');

  await setTeam('shared', ANN, CAT);
  await button(page, 'Save').click();
  await expect(conflict(page)).toContainText(`+ - ${CAT}`);
  await expect(conflict(page)).toContainText('so nothing was done');
  await expect(field(page, 'Members')).toHaveValue(`${ANN}\n${BOB}`);
  await expect(button(page, 'Save')).toBeDisabled();
  expect(await membersOf('shared')).toEqual([ANN, CAT]);
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('conflict.png'), fullPage: true });

  await field(page, 'Members').fill(`${ANN}\n${BOB}\n${CAT}`);
  await button(page, 'Go on with my text').click();
  await button(page, 'Save').click();
  await expect(row(page, BOB)).toBeVisible();
  expect(await membersOf('shared')).toEqual([ANN, BOB, CAT]);

  await button(page, 'Delete').click();
  await field(dialog(page), 'Type shared to confirm').fill('shared');
  await expect(button(dialog(page), 'Delete')).toBeEnabled();
  await setTeam('shared', ANN, BOB);
  await button(dialog(page), 'Delete').click();
  await expect(conflict(page)).toContainText(`- - ${CAT}`);
  expect(await membersOf('shared')).toEqual([ANN, BOB]);
  await button(page, 'Go on with this version').click();
  await button(dialog(page), 'Delete').click();
  await expect(page.getByText('Deleted shared')).toBeVisible();
});

test('typed work survives Back, another change, and the deletion of its object', async ({ visit }) => {
  await setTeam('fleeting', ANN);
  const page = await visit('admin', '/policy/team/-/fleeting');
  await button(page, 'Edit').click();
  await field(page, 'Members').fill(BOB);
  await setTeam('fleeting', CAT);
  await expect(conflict(page)).toContainText(`+ - ${CAT}`);
  await button(page, 'Discard my text').click();
  await expect(field(page, 'Members')).toHaveValue(CAT);

  await field(page, 'Members').fill(BOB);
  const asked = page.waitForEvent('dialog').then((question) => question.dismiss());
  await page.evaluate(() => history.back());
  await asked;
  await keelward(['delete', 'team', 'fleeting']);
  await expect(conflict(page)).toContainText('has been deleted');
  await expect(field(page, 'Members')).toHaveValue(BOB);
  await button(page, 'Go on with my text').click();
  await button(page, 'Save').click();
  await expect(row(page, BOB)).toBeVisible();
  await keelward(['delete', 'team', 'fleeting']);
});

test('a new object does not replace one of its name, even one made a moment ago', async ({ visit }) => {
  const page = await visitUnconnected(visit, '/policy/team/new');
  await field(page, 'Name').fill('raced');
  await field(page, 'Members').fill(BOB);
  await expect(button(page, 'Save')).toBeEnabled();
  await setTeam('raced', ANN);
  await button(page, 'Save').click();
  await expect(page.getByText('Team raced exists already')).toBeVisible();
  await expect(button(page, 'Save')).toBeDisabled();
  expect(await membersOf('raced')).toEqual([ANN]);

  // A name that was once in use is free again.
  await keelward(['delete', 'team', 'raced']);
  await field(page, 'Description').fill('Mine');
  await button(page, 'Save').click();
  await expect(row(page, BOB)).toBeVisible();
  await keelward(['delete', 'team', 'raced']);
});

test('a rename in YAML removes the old object in the same revision', async ({ visit }) => {
  const spec = { role: 'developer', scope: '/acme/payments', subjects: { people: [ANN] } };
  const named = (name) => JSON.stringify(object('RoleBinding', name, spec));
  await apply([object('RoleBinding', 'old-name', spec)]);
  const page = await visit('admin', '/policy/rolebinding/default/old-name/edit');
  await button(page, 'YAML').click();
  await editorOf(page).fill(named('payments-developers'));
  await expect(page.getByText('RoleBinding default/payments-developers exists already')).toBeVisible();
  await expect(button(page, 'Save')).toBeDisabled();

  await editorOf(page).fill(named('new-name'));
  await expect(region(page, 'What would change')).toContainText(
    'Saving deletes RoleBinding default/old-name, and puts RoleBinding default/new-name in its place',
  );
  await button(page, 'Save').click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('new-name');
  await expect(keelward(['get', 'rolebinding', 'old-name'])).rejects.toThrow('does not exist');
  await link(page, 'Bindings').click();
  await link(page, 'History').click();
  await expect(row(page, 'create RoleBinding default/new-name')).toContainText('delete RoleBinding default/old-name');
  await keelward(['delete', 'rolebinding', 'new-name']);
});

test('a folder does not pass for a limit, and the root reads as everywhere', async ({ visit }, info) => {
  const page = await visit('admin', '/policy/rolebinding');
  await expect(row(page, /^sre\s*Allow/)).toContainText('Everywhere');
  await expect(row(page, 'no-contractor-secrets')).toContainText('Everywhere within the Scope production');
  await expect(row(page, 'payments-developers')).not.toContainText('Everywhere');
  await link(page, 'New RoleBinding').click();
  await field(page, 'Folder').fill('billing');
  await expect(field(page, 'Namespace')).toHaveCount(0);
  await expect(region(page, 'Definition')).toContainText(/applies everywhere.*billing is only the folder/);
  await page.screenshot({ path: info.outputPath('folder.png'), fullPage: true });
  await button(page, 'YAML').click();
  await expect(region(page, 'Definition')).toContainText('applies everywhere');
  await button(page, 'Form').click();
  await field(page, 'Where').fill('/acme/payments');
  await expect(region(page, 'Definition')).not.toContainText('applies everywhere');
});

test('a lead is offered their places and Roles, and a refused button says why', async ({ visit }, info) => {
  const lead = 'lead@edit.example';
  const owns = { role: 'keelward-builtin/owner', scope: '/acme/payments', subjects: { people: [lead] } };
  await apply([object('RoleBinding', 'lead-owns', owns)]);
  const page = await visit(lead, '/policy/role');
  await expect(button(page, 'New Role')).toHaveAttribute('title', /platform\/role\/create/);

  await page.goto('/policy/rolebinding');
  await link(page, 'New RoleBinding').click();
  await expect(field(page, 'Where').getByRole('option')).toHaveText(['/acme/payments']);
  await field(page, 'Role').selectOption('keelward-builtin/editor');
  await expect(field(page, 'Role').locator('[value="keelward-builtin/viewer"]')).toHaveCount(0);
  await field(page, 'Name').fill('handed-on');
  await field(page.getByRole('group', { name: 'Subjects', exact: true }), 'People').fill(ANN);
  await expect(button(page, 'Save')).toBeEnabled();
  await page.screenshot({ path: info.outputPath('lead.png'), fullPage: true });
  await button(page, 'Save').click();
  await expect(region(page, 'Summary')).toContainText('/acme/payments');
  for (const name of ['handed-on', 'lead-owns']) await keelward(['delete', 'rolebinding', name]);
});
