// Every test gets browsers that fail it on a console error, a breach of the content security policy or a request
// to another host.

import { readFile } from 'node:fs/promises';
import AxeBuilder from '@axe-core/playwright';
import { test as base, expect } from '@playwright/test';
import { lab, podsCanRun, tokenFor } from './tools.js';

export { expect };

export const PHONE = { viewport: { width: 390, height: 844 }, hasTouch: true };

export const test = base.extend({
  /** What the browsers have complained of. A test that provokes a complaint takes it out of here. */
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern
  complaints: async ({}, use) => {
    const complaints = [];
    await use(complaints);
    expect(complaints).toEqual([]);
  },

  /** Opens a page in a browser of its own: signed in as a principal or as `admin`, or with null as nobody. */
  visit: async ({ browser, complaints }, use) => {
    const contexts = [];
    await use(async (who, path, options = {}) => {
      const { url, issuer, adminToken } = lab();
      const context = await browser.newContext({ baseURL: url, ...options });
      contexts.push(context);
      context.on(
        'console',
        (message) => message.type() === 'error' && complaints.push(`${message.text()} at ${message.location().url}`),
      );
      context.on('weberror', (failure) => complaints.push(failure.error().stack));
      context.on('request', (request) => {
        if (![url, issuer].includes(new URL(request.url()).origin)) complaints.push(`request to ${request.url()}`);
      });
      const page = await context.newPage();
      const token = who === 'admin' ? adminToken : who && (await tokenFor(who));
      await page.goto(token ? `${path}#token=${token}` : path);
      return page;
    });
    await Promise.all(contexts.map((context) => context.close()));
  },
});

export const needsPods = () => test.skip(!podsCanRun, 'PODS CANNOT RUN HERE');

export async function expectAccessible(page, options = {}) {
  await expect(page.getByRole('status', { name: 'Loading' })).toHaveCount(0);
  // There are no frames, which are all that the slower default mode adds.
  const { violations } = await new AxeBuilder({ page })
    .setLegacyMode()
    .options({ resultTypes: ['violations'], ...options })
    .analyze();
  const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
  expect(
    serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}\n${node.failureSummary}`)),
  ).toEqual([]);
}

export const button = (within, name) => within.getByRole('button', { name, exact: true });
/** A button whose name goes on to say what it acts on, such as "Approve upkeep for pat@acme.example". */
export const action = (within, verb) => within.getByRole('button', { name: new RegExp(`^${verb} `) });
export const toasts = (page) => page.getByRole('region', { name: /^Notifications/ });
export const link = (within, name) => within.getByRole('link', { name, exact: true });
export const field = (within, name) => within.getByLabel(name, { exact: true });
export const region = (within, name) => within.getByRole('region', { name, exact: true });
export const row = (within, text) => within.getByRole('row').filter({ hasText: text });
export const dialog = (page) => page.getByRole('dialog');

/** Presses a button, and returns the name and the text of the file that it saves. */
export async function saved(page, name) {
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, name).click()]);
  return { name: download.suggestedFilename(), text: await readFile(await download.path(), 'utf8') };
}

/** Goes through a dialog that asks for a name, and checks that no other name will do. */
export async function confirm(page, name, verb) {
  const typed = field(dialog(page), `Type ${name} to confirm`);
  await typed.fill(name.slice(1));
  await expect(button(dialog(page), verb)).toBeDisabled();
  await typed.fill(name);
  await button(dialog(page), verb).click();
}

/** Follows a link to the lab's provider, and signs in there. */
export async function signInAtProvider(page, linkName, login) {
  // The provider has no icon, which is not the console's fault.
  await page.context().route(`${lab().issuer}/favicon.ico`, (route) => route.fulfill({ status: 204 }));
  await link(page, linkName).click();
  await page.getByLabel('Login').fill(login);
  await button(page, 'Sign in').click();
}
