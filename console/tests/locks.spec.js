// Lifting a lock.

import { button, dialog, expect, expectAccessible, field, row, test, toasts } from './support/fixtures.js';
import { keelward, keelwardJson, tokenFor } from './support/tools.js';

const [ROBBED, CLEARED] = ['abe@acme.example', 'bea@acme.example'];

const whoami = (token) => keelward(['whoami'], '', token);

test('a double click unlocks one person, whose old tokens come back unless they are ended', async ({ visit }) => {
  const [stolen, kept] = await Promise.all([tokenFor(ROBBED), tokenFor(CLEARED)]);
  await keelward(['lock', ROBBED]);
  await keelward(['lock', CLEARED]);
  const page = await visit('admin', '/audit/locks');
  const other = button(page, `Unlock ${CLEARED}`);
  const place = await other.boundingBox();

  await button(page, `Unlock ${ROBBED}`).dblclick();
  await expect(dialog(page).getByRole('heading')).toHaveText(`Unlock ${ROBBED}`);
  await expect(dialog(page)).toContainText('will work again');
  await expectAccessible(page);
  await field(page, 'End their tokens and sign-ins').check();
  await button(dialog(page), 'Unlock').dblclick();
  await expect(toasts(page)).toContainText(`Unlocked ${ROBBED}, and ended their tokens`);
  await expect(row(page, ROBBED)).toContainText('Unlocked');
  expect((await other.boundingBox()).y).toBeCloseTo(place.y, 0);
  expect(await keelwardJson('locks')).toEqual([expect.objectContaining({ principal: CLEARED })]);
  await expect(whoami(stolen)).rejects.toThrow();

  // The second half of a double click, on a button that has only just come under the pointer.
  await other.click();
  await button(dialog(page), 'Cancel').hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await button(dialog(page), 'Unlock').click();
  await expect(page.getByText('Nobody is locked')).toBeVisible();
  expect(await whoami(kept)).toContain(CLEARED);
});
