// A first team: who is in it, which namespaces are its own, and what it may do there.

import { words } from '../../lib/text';
import { FormDialog } from '../../ui/Dialog';
import { Input, Select, TextArea } from '../../ui/fields';
import { Notice } from '../../ui/states';
import { specOf } from '../policy/data';
import { manifest, useSave, type Plan } from './save';
import { isTeamNameInUse, signsPeopleIn, useSetup, type Setup } from './setup';
import { useDraft } from './useDraft';
import { GOOGLE_ISSUER, MAPPING_WARNING } from './vendors';

const ROLES = [
  ['editor', 'editor: runs workloads, with their Secrets and shells'],
  ['apps-operator', 'apps-operator: reads, restarts, scales and opens shells'],
  ['reader', 'reader: reads objects and logs'],
] as const;

const BLANK = {
  team: '',
  /** The provider whose group fills the team. Empty if its members are listed. */
  provider: '',
  group: '',
  members: '',
  boundary: '',
  namespaces: '',
  cluster: '',
  role: 'editor',
};

function planFor(values: typeof BLANK, hasBoundary: boolean): Plan {
  const { team, provider, group, boundary, cluster, role } = values;
  const namespaces = words(values.namespaces);
  const binding = { role: `keelward-builtin/${role}`, scope: `/${boundary}/${team}`, subjects: { teams: [team] } };
  const plan: Plan = {
    create: [
      manifest('ResourceGroup', team, { boundary, namespaces, clusters: cluster ? [cluster] : undefined }),
      manifest('RoleBinding', `${team}-${role}`, binding, 'default'),
    ],
  };
  if (!hasBoundary) plan.create.unshift(manifest('Boundary', boundary, {}));
  if (provider) {
    plan.editProvider = {
      name: provider,
      edit: (spec) => ({ ...spec, teams: [...(spec.teams ?? []), { team, value: group }] }),
    };
  } else {
    plan.create.unshift(manifest('Team', team, { members: words(values.members) }));
  }
  return plan;
}

function Summary({ plan: { create, editProvider } }: { plan: Plan }) {
  const objects = create.map(({ kind, metadata }) => `the ${kind} ${metadata.name}`);
  return (
    <Notice tone="info">
      This creates {new Intl.ListFormat('en').format(objects)}.
      {editProvider && ` It adds one mapping to the provider ${editProvider.name}.`}
    </Notice>
  );
}

export function TeamDialog({ setup: whenOpened, onClose }: { setup: Setup; onClose: () => void }) {
  // A name can come into use while the form is open.
  const setup = useSetup().data ?? whenOpened;
  const { values, bind } = useDraft(BLANK);
  const save = useSave(onClose);
  const boundaries = setup.boundaries.map(({ name }) => name);
  const hasBoundary = boundaries.includes(values.boundary);
  const withGroups = setup.providers.filter((one) => signsPeopleIn(one) && specOf(one).issuer !== GOOGLE_ISSUER);
  const isNameInUse = isTeamNameInUse(setup, values.team);
  const plan = planFor(values, hasBoundary);
  return (
    <FormDialog
      wide
      title="Give a team access"
      verb="Create"
      disabled={isNameInUse}
      progress={save}
      onSubmit={() => save.mutate({ what: `Created the team ${values.team}`, ...plan })}
      onClose={onClose}
    >
      <div className="fields">
        <Input
          label="Team name"
          hint={
            isNameInUse && 'A team of this name is in use, and these people would get all that it has. Choose another.'
          }
          required
          placeholder="payments"
          aria-invalid={isNameInUse}
          {...bind('team')}
        />
        <Select
          label="Who is in it"
          options={[['', 'People whom I list'], ...withGroups.map(({ name }) => [name, `A group of ${name}`] as const)]}
          {...bind('provider')}
        />
      </div>
      {values.provider ? (
        <Input
          label="Group"
          hint={`As it is written in the claim groups. ${MAPPING_WARNING}`}
          required
          {...bind('group')}
        />
      ) : (
        <TextArea
          label="Members"
          hint="E-mail addresses, one to a line."
          required
          spellCheck={false}
          {...bind('members')}
        />
      )}
      <div className="fields">
        <Input
          label="Namespaces"
          hint="Names, or prefixes that end in *."
          required
          placeholder="payments, payments-*"
          {...bind('namespaces')}
        />
        <Select
          label="In which clusters"
          options={[['', 'All, and those added later'], ...setup.clusters.map(({ name }) => name)]}
          {...bind('cluster')}
        />
      </div>
      <Input
        label="Boundary"
        hint={
          hasBoundary
            ? 'It exists, and stays as it is. Whoever has a binding at it also gets these namespaces.'
            : 'It holds the namespaces of several teams. The name of your company or department will do.'
        }
        required
        placeholder="acme"
        suggestions={boundaries}
        {...bind('boundary')}
      />
      <Select label="What it may do there" options={ROLES} {...bind('role')} />
      {values.team && values.boundary && <Summary plan={plan} />}
    </FormDialog>
  );
}
