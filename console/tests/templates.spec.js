// Templates, and the objects that they make.

import { button, confirm, dialog, expect, expectAccessible, link, region, row, test } from './support/fixtures.js';
import { apply, keelward, object } from './support/tools.js';

const editorOf = (page) => page.getByRole('textbox', { name: 'Definition in YAML' });
const change = (within, text) => within.getByRole('listitem').filter({ hasText: text });

const crews = (entries, role = 'keelward-builtin/reader') => `apiVersion: keelward.dev/v1
kind: Template
metadata: {name: crews}
spec:
  entries: [${entries.join(', ')}]
  objects:
    - {kind: Team, metadata: {name: $(name)}, spec: {members: [$(lead)]}}
    - kind: RoleBinding
      metadata: {name: $(name)-reads}
      spec: {role: ${role}, scope: /acme/payments, subjects: {teams: [$(name)]}}
`;
const [RED, BLUE, GREEN] = ['red', 'blue', 'green'].map((name) => `{name: ${name}, lead: ${name}@acme.example}`);

test('the starter text makes a working Template, once its blanks are filled', async ({ visit }, info) => {
  const page = await visit('admin', '/policy');
  await link(page, 'Templates').click();
  await link(page, 'New Template').click();
  for (const [blank, value] of Object.entries({ 'name: ""': 'starter', 'boundary: ""': 'acme' })) {
    await editorOf(page).locator('.cm-line').filter({ hasText: blank }).click();
    await page.keyboard.press('End');
    await page.keyboard.press('ArrowLeft');
    await page.keyboard.insertText(value);
  }
  const made = change(region(page, 'What would change'), 'Create RoleBinding default/team-b-edits');
  await made.getByText('Definition').click();
  await expect(made.getByText('scope: /acme/team-b')).toBeVisible();
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('starter.png'), fullPage: true });
  await button(page, 'Save').click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('starter');
  await expect(region(page, 'Summary')).toContainText('RoleBinding $(name)-edits');
  await expect(region(page, 'Conditions')).toContainText(/Ready\s*True/);

  await link(page, 'Templates').click();
  await expect(row(page, 'starter')).toContainText('4 objects from 2 entries');
  await link(page, 'starter').click();
  await button(page, 'Delete').click();
  await expect(change(dialog(page), 'Delete ResourceGroup team-a')).toBeVisible();
  await confirm(page, 'starter', 'Delete');
  await expect(page.getByText('No templates yet')).toBeVisible();
});

test('an edit of a Template shows errors at their line, and what it makes and removes', async ({ visit }) => {
  await keelward(['apply', '-f', '-'], crews([RED, BLUE]));
  const page = await visit('admin', '/policy/template/default/crews/edit');
  await editorOf(page).fill(crews([RED, GREEN], '$(rol)'));
  await expect(page.getByRole('alert')).toContainText(/line 10.*no value `rol`/);
  await expect(editorOf(page).locator('.cm-lintRange-error')).toHaveText('role:');
  await expect(button(page, 'Save')).toBeDisabled();

  await editorOf(page).fill(crews([RED, GREEN]));
  const preview = region(page, 'What would change');
  await expect(change(preview, 'Create Team green')).toBeVisible();
  await expect(change(preview, 'Delete Team blue')).toBeVisible();
  await expect(change(preview, 'Team red')).toHaveCount(0);
  await button(page, 'Save').click();
  await expect(region(page, 'Summary')).toContainText(/red\s*green/);
  await expect(keelward(['get', 'team', 'blue'])).rejects.toThrow('does not exist');
  await keelward(['delete', 'template', 'crews']);
});

test('a made object leads to its Template, and refuses the controls that one written by hand has', async ({
  visit,
}, info) => {
  await keelward(['apply', '-f', '-'], crews([RED]));
  await apply([object('Team', 'by-hand', { members: ['red@acme.example'] })]);
  const page = await visit('admin', '/policy/team');
  await expect(row(page, 'Made by the Template crews')).toHaveText([/^red/]);
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('list.png') });
  await link(page, 'by-hand').click();
  await expect(button(page, 'Edit')).toBeEnabled();
  await expect(button(page, 'Delete')).toBeEnabled();

  for (const href of ['/policy/team/-/red', '/policy/rolebinding/default/red-reads', '/policy/team/-/red/edit']) {
    await page.goto(href);
    await expect(page.getByText('This is made by the Template crews, for its entry red.')).toBeVisible();
    await expect(page.getByRole('button', { name: /^(Edit|Delete|Save)$/, disabled: false })).toHaveCount(0);
  }
  await page.goto('/policy/team/-/red');
  await expect(button(page, 'Edit')).toHaveAttribute('title', /only with its Template, crews/);
  await link(page, 'crews').click();
  await expect(region(page, 'Summary')).toContainText('2 objects from 1 entry');
  await expect(button(page, 'Edit')).toBeEnabled();
  await keelward(['delete', 'template', 'crews']);
  await keelward(['delete', 'team', 'by-hand']);
});
