// What was changed under a grant.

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
  row,
  test,
} from './support/fixtures.js';
import { apply, gatewayKubectl, keelward, kubectl, object, tokenFor } from './support/tools.js';

const MARKUP = '<img src=x onerror=alert(1)>';
const NOTHING = 'Nothing was changed';
const RECORDS = 'Audit records and recordings';
const UNSEEN = 'What was done by direct sign-in to a cluster, or inside a shell that was not recorded, is not known.';
const [REQUESTER, APPROVER] = ['lu@acme.example', 'mo@acme.example'];

const SCENE = [
  object('ResourceGroup', 'repairs', { boundary: 'acme', namespaces: ['repairs'] }),
  object('AccessPolicy', 'repairs', {
    role: 'keelward-builtin/owner',
    scope: '/acme/repairs',
    eligible: { people: [REQUESTER] },
    approvers: { people: [APPROVER] },
    maxDuration: '1h',
  }),
];

test.beforeAll(async () => {
  await kubectl('create', 'namespace', 'repairs');
  await kubectl('create', 'serviceaccount', 'app', '-n', 'repairs');
  await apply(SCENE);
});
test.afterAll(async () => {
  for (const { kind, metadata } of SCENE.toReversed()) await keelward(['delete', kind, metadata.name]);
  await kubectl('delete', 'namespace', 'repairs');
});

const request = async (who, ...args) => keelward(['request', ...args], '', await tokenFor(who));
const ask = async (reason) =>
  JSON.parse(await request(REQUESTER, 'create', 'repairs', '--duration', '1h', '--reason', reason, '-o', 'json')).id;

const isGrantUse = (sent) => sent.postData()?.includes('"operationName":"GrantUse"');

test('a grant lists its changes and marks those that could outlive it', async ({ visit }, info) => {
  await request(APPROVER, 'deny', await ask('never granted'));
  const id = await ask('mend the queue');
  const page = await visit(APPROVER, '/requests');
  const asked = [];
  page.on('request', (sent) => isGrantUse(sent) && asked.push(sent));
  await expect(row(page, 'never granted')).toContainText('Denied');
  await expect(action(page, 'Approve')).toBeVisible();
  await expect(link(page, 'See changes')).toHaveCount(0);
  await action(page, 'Approve').click();
  const opener = link(region(page, 'Active grants'), 'See changes');
  await expect(opener).toBeVisible();
  await page.screenshot({ path: info.outputPath('requests.png') });
  expect(asked).toHaveLength(0);
  await opener.click();
  await expect(dialog(page)).toContainText(NOTHING);
  await expect(dialog(page)).toContainText(UNSEEN);
  expect(asked).not.toHaveLength(0);

  const asRequester = await gatewayKubectl(REQUESTER, 'repairs');
  await asRequester('create', 'configmap', 'notes');
  await asRequester('create', 'deployment', 'tried', '--image=none', '--dry-run=server');
  await asRequester('create', 'deployment', 'left', '--image=none', '--replicas=0');
  await asRequester('create', 'rolebinding', MARKUP, '--clusterrole=view', '--serviceaccount=repairs:app');
  await asRequester('create', 'token', 'app', '--duration=20m');
  await button(page, 'Refresh').click();
  const changes = row(dialog(page), 'in prod / repairs');
  await expect(changes).toHaveText([
    /create configmaps notes in prod \/ repairsDone/,
    /create deployments tried in prod \/ repairsDry run/,
    /create deployments left.*Could outlive itA workload.*Done/,
    /create rolebindings.*Could outlive itA role, binding.*Done/,
    /create serviceaccounts\/token app in prod \/ repairsA token, valid until .*\d{4}.*Done/,
  ]);
  await expect(changes.nth(3)).toContainText(MARKUP);
  await expect(dialog(page)).toContainText('2 of 5 listed changes could outlive the grant');
  await expect(dialog(page)).toContainText('Whether a marked thing still exists is not checked');
  await expect(dialog(page)).not.toContainText(/Nothing was changed|incomplete/);
  await expect(dialog(page)).toContainText('still active');
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('changes.png') });

  // The list stays open as the grant ends. It ends early, so the token now outlives it.
  await request(APPROVER, 'revoke', id);
  await expect(dialog(page)).not.toContainText('still active');
  await expect(changes.last()).toContainText('Could outlive itA token');
  await button(page, 'Close').click();
  await expect(dialog(page)).toHaveCount(0);
  await link(row(page, 'mend the queue'), 'See changes').click();
  await expect(changes).toHaveCount(5);

  const requester = await visit(REQUESTER, `/requests?changes=${id}`, PHONE);
  await expect(dialog(requester)).toContainText('3 of 5 listed changes');
  await expect(requester.getByText('Could outlive it', { exact: true })).toHaveCount(3);
  await requester.screenshot({ path: info.outputPath('changes-phone.png') });
  const stranger = await visit('eve@acme.example', `/requests?changes=${id}`);
  await expect(dialog(stranger)).toContainText('that you may see');
  await expect(dialog(stranger)).not.toContainText(NOTHING);

  await expect(button(page, RECORDS)).toHaveAttribute('title', /no binding gives .* platform\/audit\/read/);
  const admin = await visit('admin', `/requests?changes=${id}`);
  await link(admin, RECORDS).click();
  await expect(field(admin, 'Access request')).toHaveValue(id);
  await row(admin, 'k8s/configmaps/write').first().getByRole('button').click();
  await expect(link(dialog(admin), id)).toBeVisible();
  await button(admin, 'Close').click();
  await field(admin, 'Access request').fill('another');
  await expect(admin.getByText('No record matches')).toBeVisible();
});

test('a list that is incomplete or failed never says that nothing was changed', async ({ visit, complaints }, info) => {
  // Changes under an earlier grant to the same person are not this one's.
  const id = await ask('left unused');
  await request(APPROVER, 'approve', id);
  await request(APPROVER, 'revoke', id);
  const page = await visit(APPROVER, `/requests?changes=${id}`);
  await expect(dialog(page)).toContainText(NOTHING);

  await page.route('**/graphql', (route) => (isGrantUse(route.request()) ? route.abort() : route.fallback()));
  await button(page, 'Refresh').click();
  await expect(dialog(page)).toContainText('This may be out of date');
  await expect(dialog(page)).not.toContainText(NOTHING);
  await page.reload();
  await expect(dialog(page)).toContainText('This could not be loaded');
  await expect(dialog(page)).not.toContainText(NOTHING);
  await page.unrouteAll({ behavior: 'wait' });

  // A real gap takes a pruned audit log or 10,000 changes, so the reason is put into the server's answer.
  await page.route('**/graphql', async (route) => {
    if (!isGrantUse(route.request())) return route.fallback();
    const json = await (await route.fetch()).json();
    json.data.grantUse.incomplete = 'the audit log no longer has the beginning of this grant';
    return route.fulfill({ json });
  });
  await page.reload();
  await expect(dialog(page).getByRole('alert')).toContainText('This list is incomplete: the audit log no longer has');
  await expect(dialog(page)).not.toContainText(NOTHING);
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('incomplete.png') });
  await page.unrouteAll({ behavior: 'wait' });
  expect(complaints.splice(0).filter((text) => !text.includes('ERR_FAILED'))).toEqual([]);
});
