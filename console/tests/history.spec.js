// Going back in the policy's history, and what cannot be brought back.

import { button, confirm, dialog, expect, expectAccessible, link, row, test } from './support/fixtures.js';
import { apply, keelward, keelwardJson, lab, object, tokenFor } from './support/tools.js';

const changesOf = (page, summary) => row(page, summary).getByRole('button', { name: /^Changes of revision/ });

test('one revision is shown and undone, unless a later one changed the same object', async ({ visit }, info) => {
  await apply([object('Team', 'undone', { members: ['one@undo.example'] })]);
  await apply([object('Team', 'undone', { members: ['two@undo.example'] })]);
  await apply([object('Team', 'later', { members: ['one@undo.example'] })]);
  const page = await visit('admin', '/policy/role', { viewport: { width: 1280, height: 800 } });
  await expect(link(page, 'History')).toBeInViewport({ ratio: 1 });
  await link(page, 'History').click();
  await changesOf(page, 'create Team undone').click();
  await button(page, 'Undo this revision…').click();
  await expect(dialog(page).getByRole('alert')).toContainText('Team undone');
  await expect(button(dialog(page), 'Undo')).toBeDisabled();
  await button(dialog(page), 'Cancel').click();

  await changesOf(page, 'update Team undone').click();
  await expect(dialog(page)).toContainText(/-\s+- one@undo.example\+\s+- two@undo.example/);
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('revision.png') });
  await button(page, 'Undo this revision…').click();
  await button(dialog(page), 'Undo').click();
  await expect(page.getByText(/^Undid revision/)).toBeVisible();
  expect((await keelwardJson('get', 'team', 'undone')).spec.members).toEqual(['one@undo.example']);
  // Deleting fails for an object that is gone.
  for (const name of ['undone', 'later']) await keelward(['delete', 'team', name]);
});

test('a restore says what it cannot bring back', async ({ visit }, info) => {
  const provider = (clientSecret) =>
    object('IdentityProvider', 'rotated', {
      issuer: `${lab().issuer}/rotated`,
      signIn: { clientId: 'keelward', clientSecret, emailDomains: ['rotated.example'] },
    });
  await apply([provider('first-secret')]);
  await apply([provider('second-secret')]);
  const page = await visit('admin', '/policy/history');
  await row(page, 'create IdentityProvider rotated').getByText('Restore').click();
  await expect(dialog(page)).toContainText(/Nothing can be brought back.*IdentityProvider rotated/);
  await expect(dialog(page)).not.toContainText('says this already');
  await expect(button(dialog(page), 'Restore')).toBeDisabled();
  await page.screenshot({ path: info.outputPath('restore.png') });

  await apply([object('Team', 'since', { members: ['one@undo.example'] })]);
  await expect(dialog(page)).toContainText('Only a part can be brought back');
  await expect(button(dialog(page), 'Restore')).toBeDisabled();
  await button(page, 'Go on with this preview').click();
  await button(dialog(page), 'Restore').click();
  await expect(page.getByText(/^Partly restored revision/)).toBeVisible();
  await expect(keelward(['get', 'team', 'since'])).rejects.toThrow('does not exist');
  await keelward(['delete', 'identityprovider', 'rotated']);
});

test('deleting a service says that its tokens end for good', async ({ visit }) => {
  await apply([object('ServicePrincipal', 'retired', { maxTokenLifetime: '90d' })]);
  await tokenFor('service:retired');
  const page = await visit('admin', '/policy/serviceprincipal/-/retired');
  await button(page, 'Delete').click();
  await expect(dialog(page)).toContainText(/token.*for good/);
  await confirm(page, 'retired', 'Delete');
  await expect(page.getByText('Deleted retired')).toBeVisible();
});
