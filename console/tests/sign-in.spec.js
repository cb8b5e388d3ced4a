import { button, expect, expectAccessible, field, link, row, signInAtProvider, test } from './support/fixtures.js';
import { keelward, lab, putAccount, tokenFor } from './support/tools.js';

const heading = (page) => page.getByRole('heading', { level: 1 });

test('a token signs in, a wrong one does not, and signing out lasts', async ({ visit, complaints }) => {
  const page = await visit(null, '/');
  await field(page, 'Token').fill('not-a-token');
  await button(page, 'Sign in with token').click();
  await expect(page.getByRole('alert')).toBeVisible();
  expect(complaints.splice(0)).toEqual([expect.stringContaining('401')]);
  await expectAccessible(page);

  await field(page, 'Token').fill(await tokenFor('ana@acme.example'));
  await page.keyboard.press('Enter');
  await expect(page.getByText('ana@acme.example, in payments')).toBeVisible();
  expect(await page.context().cookies()).toEqual([
    expect.objectContaining({ httpOnly: true, secure: true, sameSite: expect.stringMatching(/Strict|Lax/) }),
  ]);

  await button(page, 'Sign out').click();
  await expect(heading(page)).toHaveText('Sign in to Keelward');
  expect(await page.context().cookies()).toEqual([]);
});

test('a link signs in, and leaves no token in the address or in storage', async ({ visit }) => {
  const page = await visit('ana@acme.example', '/requests');
  await expect(heading(page)).toHaveText('Requests');
  expect(page.url()).toBe(`${lab().url}/requests`);
  expect(await page.evaluate(() => [document.cookie, localStorage.length, sessionStorage.length])).toEqual(['', 0, 0]);
});

test('single sign-on comes back to the page that was asked for, and its mapped member is marked', async ({ visit }) => {
  await putAccount('flo', { groups: ['on-call'] });
  const flo = await visit(null, '/requests');
  await signInAtProvider(flo, 'Continue with Acme', 'flo');
  await expect(heading(flo)).toHaveText('Requests');
  await link(flo, 'My access').click();
  await expect(flo.getByText('flo@hq.acme.example, in sre')).toBeVisible();

  const admin = await visit('admin', '/policy/team/-/sre');
  await expect(row(admin, 'flo@hq.acme.example')).toContainText('Mapped by acme');
  await expect(row(admin, 'dee@acme.example')).toContainText('Added by hand');
});

test('a team that a pattern maps is in the matrix, although it has no Team object', async ({ visit }) => {
  await putAccount('uma', { groups: ['eng-search'] });
  const uma = await visit(null, '/');
  await signInAtProvider(uma, 'Continue with Acme', 'uma');
  await expect(uma.getByText('uma@hq.acme.example, in search')).toBeVisible();

  const admin = await visit('admin', '/subjects/matrix?action=k8s/pods/exec');
  await expect(link(admin, 'search in payments: No access')).toBeVisible();
  await keelward(['forget', 'uma@hq.acme.example']);
});

test('a page whose token is revoked goes back to sign-in', async ({ visit, complaints }) => {
  const page = await visit('gil@acme.example', '/');
  await expect(page.getByText('No access yet')).toBeVisible();
  await keelward(['forget', 'gil@acme.example']);
  await expect(heading(page)).toHaveText('Sign in to Keelward');
  await expect(page.getByRole('status')).toContainText('Your session no longer works');
  // A request may have been on its way.
  expect(complaints.splice(0).filter((text) => !text.includes('401'))).toEqual([]);
});

test('a lock is given as the reason for the sign-in page, which otherwise gives none', async ({
  visit,
  complaints,
}) => {
  const stranger = await visit(null, '/');
  await expect(heading(stranger)).toHaveText('Sign in to Keelward');
  await expect(stranger.getByRole('status')).toHaveCount(0);

  const page = await visit('gus@acme.example', '/');
  await expect(page.getByText('No access yet')).toBeVisible();
  await keelward(['lock', 'gus@acme.example']);
  await expect(page.getByRole('status').filter({ hasText: 'no longer works' })).toContainText('locked');
  await keelward(['unlock', 'gus@acme.example']);
  await page.reload();
  await expect(heading(page)).toHaveText('My access');
  expect(complaints.splice(0).filter((text) => !/status of 40[13]/.test(text))).toEqual([]);
});

test('a provider’s outage is said to suspend the session, and signing out is still offered', async ({ visit }) => {
  const page = await visit('ana@acme.example', '/');
  await expect(heading(page)).toHaveText('My access');
  await expect(page.getByText('Your session is suspended')).toHaveCount(0);
  // A real one suspends a session only after minutes, so the reason is put into the server's answer.
  const json = { signedIn: true, reason: 'the provider acme does not answer', providers: [] };
  await page.route('**/auth/session', (route) => route.fulfill({ json }));
  await page.reload();
  await expect(page.getByRole('main')).toContainText(/Your session is suspended.*The provider acme does not answer/);
  await expect(button(page, 'Sign out')).toBeEnabled();
});

test('a page of another origin cannot use the cookie', async ({ visit, complaints }) => {
  const { url, issuer } = lab();
  const page = await visit('ana@acme.example', '/');
  await expect(heading(page)).toHaveText('My access');

  const tryBoth = async () => {
    const socket = await page.evaluate(
      (address) =>
        new Promise((resolve) => {
          const socket = new WebSocket(address, 'graphql-transport-ws');
          socket.onopen = () => socket.send('{"type":"connection_init"}');
          socket.onmessage = ({ data }) => resolve(JSON.parse(data).type);
          socket.onclose = () => resolve('closed');
        }),
      `${url.replace('https', 'wss')}/graphqlws`,
    );
    const headers = { origin: new URL(page.url()).origin };
    const answer = await page.request.post(`${url}/graphql`, { headers, data: { query: '{ me { principal } }' } });
    return { socket, status: answer.status() };
  };
  expect(await tryBoth()).toEqual({ socket: 'connection_ack', status: 200 });
  expect(complaints).toEqual([]);

  await page.goto(`${issuer}/lab/stats`);
  expect(await tryBoth()).toEqual({ socket: 'closed', status: 403 });
  complaints.length = 0;
});

test('the content security policy stops a script that is put into the page', async ({ visit, complaints }) => {
  const page = await visit(null, '/');
  await expect(heading(page)).toHaveText('Sign in to Keelward');
  const title = await page.evaluate(() => {
    document.body.append(Object.assign(document.createElement('script'), { text: 'document.title = "ran"' }));
    return document.title;
  });
  expect(title).toContain('Keelward');
  await expect.poll(() => complaints).toEqual([expect.stringContaining("script-src 'self'")]);
  complaints.length = 0;
});
