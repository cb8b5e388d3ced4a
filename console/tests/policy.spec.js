import {
  button,
  confirm,
  dialog,
  expect,
  expectAccessible,
  field,
  link,
  region,
  row,
  test,
} from './support/fixtures.js';
import { apply, keelward, keelwardJson, kubectl, lab, object } from './support/tools.js';

/** What the cluster's own RBAC says, with no gateway in between. */
const clusterLetsReveal = (who) =>
  kubectl(
    'auth',
    'can-i',
    'get',
    'secrets',
    '-n',
    'payments',
    '--as',
    `oidc:${who}`,
    '--as-group',
    'team:payments',
  ).then(
    () => true,
    (error) => (error.code === 1 ? false : Promise.reject(error)),
  );

const shifts = (within) => within.getByRole('listitem').filter({ hasText: /^(Gained|Lost)/ });

test('a deny made in the form equals one from a file, and reaches the cluster', async ({ visit }, info) => {
  const spec = {
    description: 'No Secrets during the audit',
    deny: true,
    role: 'sensitive',
    scope: '/acme/payments',
    subjects: { teams: ['payments'], playbooks: [{ namespace: 'ops' }] },
    except: { people: ['ana@acme.example'] },
    constraint: { resource: { scopeRef: 'production' } },
    expiresAt: '2099-01-01T00:00:00Z',
  };
  expect(await clusterLetsReveal('ben@acme.example')).toBe(true);
  const page = await visit('admin', '/policy');
  await link(page, 'New deny').click();
  const [subjects, except] = ['Subjects', 'Except'].map((name) => page.getByRole('group', { name, exact: true }));
  await field(page, 'Name').fill('freeze');
  await field(page, 'Description').fill(spec.description);
  await field(page, 'Role').fill(spec.role);
  await field(page, 'Where').fill(spec.scope);
  await field(subjects, 'Teams').fill('payments');
  await subjects.getByText('Automation').click();
  await field(subjects, 'Playbooks').fill('ops/*');
  await field(except, 'People').fill('ana@acme.example');
  await field(page, 'Only resources in Scope').fill('production');
  await field(page, 'Expires at').fill(spec.expiresAt);
  await expect(button(page, 'Save')).toBeEnabled();
  // The contractor is denied all this already, and Ana is excepted.
  await expect(shifts(page)).toHaveText([/^Lost.*ben@acme.example.*k8s\/secrets\/reveal.*prod\/payments/]);
  await expect(shifts(page)).not.toContainText(/ana@|cy@/);
  await expectAccessible(page);
  await page.screenshot({ path: info.outputPath('editor.png'), fullPage: true });
  await button(page, 'Save').click();
  await expect(page.getByText('in 1 of 1 cluster')).toBeVisible();

  await expect.poll(() => clusterLetsReveal('ben@acme.example')).toBe(false);
  expect(await clusterLetsReveal('ana@acme.example')).toBe(true);
  await apply([object('RoleBinding', 'freeze-from-file', spec)]);
  const stored = async (name) => (await keelwardJson('get', 'rolebinding', name)).spec;
  const [fromForm, fromFile] = [await stored('freeze'), await stored('freeze-from-file')];
  expect(fromForm).toMatchObject({ deny: true });
  expect(fromForm).toEqual(fromFile);
  await keelward(['delete', 'rolebinding', 'freeze-from-file']);

  await button(page, 'Delete').click();
  await expect(shifts(dialog(page))).toHaveText([/^Gained.*ben@acme.example.*k8s\/secrets\/reveal/]);
  await confirm(page, 'freeze', 'Delete');
  await expect(row(page, 'no-contractor-secrets')).toContainText('Deny');
  await expect(row(page, 'freeze')).toHaveCount(0);
  await expect.poll(() => clusterLetsReveal('ben@acme.example')).toBe(true);
});

test('an error is shown at its line, and nothing is saved until it is mended', async ({ visit }) => {
  const role = (action) =>
    `apiVersion: keelward.dev/v1\nkind: Role\nmetadata: {name: logs}\nspec:\n  rules:\n    - {name: see, actions: [${action}]}\n`;
  const page = await visit('admin', '/policy/role/new');
  const editor = page.getByRole('textbox', { name: 'Definition in YAML' });
  await editor.fill(role('k8s/pods/lgs'));
  await expect(page.getByRole('alert')).toContainText(/line 6.*did you mean "k8s\/pods\/logs"/);
  await expect(editor.locator('.cm-lintRange-error')).toHaveText('k8s/pods/lgs');
  await expect(button(page, 'Save')).toBeDisabled();
  await expectAccessible(page);

  await editor.fill(role('k8s/pods/logs'));
  await button(page, 'Save').click();
  await expect(region(page, 'Rules')).toContainText('k8s/pods/logs');

  await link(page, 'Roles').click();
  await expect(link(page, 'logs')).toBeVisible();
  await link(page, 'History').click();
  await page
    .getByRole('button', { name: /^Restore revision/ })
    .first()
    .click();
  await expect(dialog(page)).toContainText('Delete Role default/logs');
  await button(dialog(page), 'Restore').click();
  await expect(dialog(page)).toHaveCount(0);
  await expect(keelward(['get', 'role', 'logs'])).rejects.toThrow('does not exist');
});

test('a binding shows why it is not Ready, and starts to work when that is mended', async ({ visit }) => {
  await apply([object('RoleBinding', 'early', { role: 'later', scope: '/acme', subjects: { teams: ['sre'] } })]);
  const page = await visit('admin', '/policy/rolebinding/default/early');
  await expect(region(page, 'Conditions')).toContainText('RoleNotFound');
  await apply([object('Role', 'later', { rules: [{ name: 'see', action: 'k8s/pods/read' }] })]);
  await expect(region(page, 'Conditions')).toContainText(/Ready\s*True/);
  await keelward(['delete', 'rolebinding', 'early']);
});

test('reading the policy does not bring the controls that change it', async ({ visit }) => {
  await apply([
    object('RoleBinding', 'hal-views', { role: 'keelward-builtin/viewer', subjects: { people: ['hal@acme.example'] } }),
  ]);
  const hal = await visit('hal@acme.example', '/policy/team/-/payments');
  await expect(button(hal, 'Edit')).toHaveAttribute(
    'title',
    /no binding gives hal@acme.example platform\/team\/update/,
  );
  await expect(button(hal, 'Edit')).toBeDisabled();
  await hal.goto('/policy');
  await expect(hal.getByText('You do not have access to this')).toBeVisible();

  const admin = await visit('admin', '/policy/team/-/contractors');
  await button(admin, 'Edit').click();
  await field(admin, 'Members').fill('cy@contractor.example\nzed@contractor.example');
  await expect(region(admin, 'What would change')).toContainText('+ - zed@contractor.example');
  await button(admin, 'Save').click();
  await expect(row(admin, 'zed@contractor.example')).toContainText('Added by hand');
});

test('a deny that is not Ready is saved, and is not said to be in force', async ({ visit }) => {
  const page = await visit('admin', '/policy');
  await link(page, 'New deny').click();
  await field(page, 'Name').fill('misspelt');
  await field(page, 'Role').fill('sensitiv');
  await field(page.getByRole('group', { name: 'Subjects', exact: true }), 'Teams').fill('payments');
  await button(page, 'Save').click();
  await expect(page.getByText(/^RoleBinding default\/misspelt is not in force: .*sensitiv/)).toBeVisible();
  await expect(page.getByText('In force at the gateway')).toHaveCount(0);
  await keelward(['delete', 'rolebinding', 'misspelt']);
});

const DESCRIBED = [
  {
    href: '/policy/identityprovider/-/described',
    kind: 'IdentityProvider',
    spec: {
      issuer: `${lab().issuer}/described`,
      signIn: { clientId: 'keelward', clientSecret: 'unused', emailDomains: ['described.example'] },
      teamPatterns: [{ value: 'eng-*' }, { claim: 'roles', value: 'ops-*', team: 'on-call-*' }],
    },
    words: ['groups: eng-* → *', 'roles: ops-* → on-call-*'],
  },
  {
    href: '/policy/accesspolicy/default/described',
    kind: 'AccessPolicy',
    spec: {
      role: 'developer',
      scope: '/acme/payments',
      eligible: { people: ['nobody@acme.example'] },
      maxDuration: '1h',
      signIn: { maxAge: '10m', acr: 'mfa' },
    },
    words: ['Within the last 10m, of the strength mfa'],
  },
  {
    href: '/automation/notification/default/described',
    kind: 'Notification',
    spec: {
      events: ['accessRequested'],
      accessPolicies: ['payments-shell'],
      scope: '/acme',
      clusters: ['prod-*'],
      connection: 'chat',
      format: 'slack',
      channel: '#payments',
    },
    words: ['AccessPolicy payments-shell', 'path /acme', 'cluster prod-*', '#payments'],
  },
];

for (const { href, kind, spec, words } of DESCRIBED) {
  test(`the settings of the kind ${kind} are shown, and are kept by an edit`, async ({ visit }) => {
    await apply([object(kind, 'described', spec)]);
    const stored = () => keelwardJson('get', kind, 'described');
    const before = await stored();
    const page = await visit('admin', href);
    for (const text of words) await expect(region(page, 'Summary')).toContainText(text);

    await button(page, 'Edit').click();
    const editor = page.getByRole('textbox', { name: 'Definition in YAML' });
    await editor.getByText('metadata').click();
    await page.keyboard.press('End');
    await page.keyboard.insertText('\n  labels: {edited: here}');
    await button(page, 'Save').click();
    await expect(region(page, 'Summary')).toBeVisible();
    const after = await stored();
    expect(after.metadata.labels).toEqual({ edited: 'here' });
    expect(after.spec).toEqual(before.spec);
    await keelward(['delete', kind, 'described']);
  });
}
