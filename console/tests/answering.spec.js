// An answer goes to the request that was meant, and what was typed for it is not lost.

import {
  action,
  button,
  dialog,
  expect,
  expectAccessible,
  field,
  link,
  PHONE,
  region,
  test,
  toasts,
} from './support/fixtures.js';
import { apply, keelward, keelwardJson, object, tokenFor } from './support/tools.js';

const [FIRST, SECOND, THIRD] = ['una@acme.example', 'vic@acme.example', 'wes@acme.example'];
const [APPROVER, OTHER_APPROVER] = ['xia@acme.example', 'yan@acme.example'];

const TERMS = {
  role: 'keelward-builtin/apps-operator',
  scope: '/acme/payments',
  eligible: { people: [FIRST, SECOND, THIRD] },
  approvers: { people: [APPROVER, OTHER_APPROVER] },
  maxDuration: '1h',
};

test.beforeEach(() => apply([object('AccessPolicy', 'triage', TERMS)]));
test.afterEach(() => keelward(['delete', 'accesspolicy', 'triage']));

const request = async (who, ...args) => keelward(['request', ...args], '', await tokenFor(who));
const ask = async (who) => JSON.parse(await request(who, 'create', 'triage', '--reason', 'an alert', '-o', 'json')).id;
const stateOf = async (id) => (await keelwardJson('request', 'list')).find((one) => one.id === id).state;

const approve = (page, who) => button(page, `Approve triage for ${who}`);

async function centreOf(control) {
  const { x, y, width, height } = await control.boundingBox();
  return [x + width / 2, y + height / 2].map(Math.round);
}

/** Does something that must make the browser ask, and gives the answer. */
async function whenAsked(page, answer, step) {
  const asked = page.waitForEvent('dialog').then((question) => question[answer]());
  await Promise.all([asked, step()]);
}

test('neither a request that arrives nor one that is approved puts another under the finger', async ({
  visit,
}, info) => {
  const older = await ask(FIRST);
  const read = await ask(SECOND);
  const page = await visit(APPROVER, '/requests', PHONE);
  await expect(approve(page, SECOND)).toBeEnabled();
  const finger = await centreOf(approve(page, SECOND));
  const next = await centreOf(approve(page, FIRST));

  const arrived = await ask(THIRD);
  await expect(approve(page, THIRD)).toBeEnabled();
  await page.touchscreen.tap(...finger);
  await expect(toasts(page)).toContainText(`Approved triage for ${SECOND}`);
  await expect(region(page, 'Waiting for you')).toContainText(`Approved by ${APPROVER}, and now active`);
  await page.touchscreen.tap(...finger);
  expect(await centreOf(approve(page, FIRST))).toEqual(next);
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('answered.png') });
  expect(await Promise.all([read, older, arrived].map(stateOf))).toEqual(['Active', 'Pending', 'Pending']);

  await button(page, 'Clear answered').tap();
  await expect(region(page, 'Waiting for you')).not.toContainText(SECOND);
});

test('a request that has only just appeared cannot be approved yet', async ({ visit }) => {
  const page = await visit(APPROVER, '/requests');
  await expect(page.getByText('Nothing needs your answer')).toBeVisible();
  await page.evaluate(() => {
    window.wasDisabled = new Promise((resolve) => {
      new MutationObserver(() => {
        const control = document.querySelector('[aria-label^=Approve]');
        if (control) resolve(control.disabled);
      }).observe(document.body, { childList: true, subtree: true });
    });
  });
  await ask(FIRST);
  expect(await page.evaluate(() => window.wasDisabled)).toBe(true);
  await expect(approve(page, FIRST)).toBeEnabled();
});

test('an AccessPolicy that a Scope constrains is not shown as giving its Role everywhere', async ({ visit }) => {
  const everywhere = { ...TERMS, scope: '/' };
  await apply([
    object('AccessPolicy', 'triage', { ...everywhere, constraint: { resource: { scopeRef: 'production' } } }),
  ]);
  await ask(FIRST);
  const waiting = region(await visit(APPROVER, '/requests'), 'Waiting for you');
  const offers = region(await visit(FIRST, '/'), 'What I can request');
  for (const shown of [waiting, offers])
    await expect(shown).toContainText(/Where.*Only Scope default\/production.*env=prod/);

  await apply([object('AccessPolicy', 'triage', everywhere)]);
  await expect(offers).toContainText(/Where\s*Everywhere/);
});

test('a reason outlives another approver’s answer, and can be used to revoke', async ({ visit }) => {
  const id = await ask(FIRST);
  const page = await visit(APPROVER, '/requests');
  await button(page, `Deny triage for ${FIRST}`).click();
  await field(page, 'Reason').fill('not during the freeze');
  await request(OTHER_APPROVER, 'approve', id);
  await expect(dialog(page).getByRole('alert')).toContainText(`Approved by ${OTHER_APPROVER}`);
  await expect(field(page, 'Reason')).toHaveValue('not during the freeze');
  await expect(button(dialog(page), 'Deny')).toBeDisabled();

  await button(page, 'Revoke it instead').click();
  await button(dialog(page), 'Revoke').click();
  await expect(toasts(page)).toContainText(`Revoked: triage for ${FIRST}`);
  const requester = await visit(FIRST, '/');
  await expect(region(requester, 'Recently ended')).toContainText(/Revoked.*Ended by\s*xia@.*not during the freeze/);
});

test('Escape, Close, Back and a reload each ask before they discard a reason', async ({ visit }) => {
  const page = await visit(FIRST, '/requests');
  await link(page, 'My access').click();
  await button(page, 'Request triage').click();
  await page.keyboard.press('Escape');
  await expect(dialog(page)).toHaveCount(0);

  await button(page, 'Request triage').click();
  await field(page, 'Reason').fill('half a thought');
  const escape = () => page.keyboard.press('Escape');
  const back = () => page.evaluate(() => history.back());
  const reload = () => page.evaluate(() => location.reload());
  for (const step of [escape, escape, escape, () => button(page, 'Close').click(), back, reload]) {
    await whenAsked(page, 'dismiss', step);
    await expect(field(page, 'Reason')).toBeVisible();
    await expect(field(page, 'Reason')).toHaveValue('half a thought');
    await expect(page).toHaveURL('/');
  }
  await whenAsked(page, 'accept', back);
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Requests');
});

test('an approval whose answer is lost is not called a failure', async ({ visit, complaints }) => {
  await ask(FIRST);
  const page = await visit(APPROVER, '/requests');
  const isApproval = (route) => route.request().postData().includes('"operationName":"Approve"');
  await page.route('**/graphql', (route) => (isApproval(route) ? route.abort() : route.fallback()));
  await action(page, 'Approve').click();
  await expect(page.getByRole('alert')).toContainText('It is not known whether this took effect');
  await page.unrouteAll({ behavior: 'wait' });

  const errors = [{ message: 'the policy has changed', extensions: { code: 'BAD_INPUT' } }];
  await page.route('**/graphql', (route) =>
    isApproval(route) ? route.fulfill({ json: { errors } }) : route.fallback(),
  );
  await action(page, 'Approve').click();
  await expect(page.getByRole('alert')).toHaveText('the policy has changed');
  await page.unrouteAll({ behavior: 'wait' });
  expect(complaints.splice(0).filter((text) => !text.includes('ERR_FAILED'))).toEqual([]);
});
