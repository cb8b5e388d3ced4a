import { Library, Plus } from 'lucide-react';
import { useState } from 'react';
import { toast } from 'sonner';
import { useChange, useGraph } from '../../api/cache';
import { hasCode } from '../../api/client';
import { useMe } from '../../api/session';
import { graphql } from '../../gql';
import type { HelmRepositoriesQuery } from '../../gql/graphql';
import { Guarded } from '../../ui/Button';
import { FormDialog, useDialog } from '../../ui/Dialog';
import { Input } from '../../ui/fields';
import { Page, Tabs } from '../../ui/Page';
import { Empty, Loaded, Notice } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
import { useSteadyRows } from '../../ui/useSteadyRows';
import { LEAD, TABS } from './release';

const List = graphql(`
  query HelmRepositories {
    helmRepositories {
      name
      url
      username
    }
  }
`);

const Add = graphql(`
  mutation AddHelmRepository($name: String!, $url: String!, $username: String, $password: String, $replace: Boolean!) {
    addHelmRepository(name: $name, url: $url, username: $username, password: $password, replace: $replace)
  }
`);

const Remove = graphql(`
  mutation RemoveHelmRepository($name: String!) {
    removeHelmRepository(name: $name)
  }
`);

type Repository = HelmRepositoriesQuery['helmRepositories'][number];

export const useRepositories = () => useGraph(List, {});

function AddDialog({ onClose }: { onClose: () => void }) {
  const [fields, setFields] = useState({ name: '', url: '', username: '', password: '' });
  const bind = (field: keyof typeof fields) => ({
    value: fields[field],
    onChange: (value: string) => setFields({ ...fields, [field]: value }),
  });
  const add = useChange(Add, () => {
    toast(`Saved the repository ${fields.name}`);
    onClose();
  });
  // The server tells of a name that is in use, since the list on this page may be out of date.
  const [usedName, setUsedName] = useState<string>();
  const replaces = fields.name === usedName;
  const used = useRepositories().data?.helmRepositories.find(({ name }) => name === usedName);
  const submit = () =>
    add.mutate(
      { ...fields, username: fields.username || null, password: fields.password || null, replace: replaces },
      {
        onError: (error, { name }) => {
          if (hasCode(error, 'CONFLICT')) setUsedName(name);
        },
      },
    );
  return (
    <FormDialog
      title="Add a repository"
      verb={replaces ? 'Replace' : 'Add'}
      confirm={replaces ? fields.name : undefined}
      progress={{ isPending: add.isPending, error: hasCode(add.error, 'CONFLICT') ? null : add.error }}
      onSubmit={submit}
      onClose={onClose}
    >
      <Input label="Name" required {...bind('name')} />
      <Input label="URL" hint="It begins with https:// or oci://." required {...bind('url')} />
      <div className="fields">
        <Input label="Username" placeholder="None" {...bind('username')} />
        <Input label="Password" type="password" autoComplete="new-password" {...bind('password')} />
      </div>
      {replaces && (
        <div role="alert">
          <Notice tone="warn">
            There is already a repository named {fields.name}
            {used && `, at ${used.url}`}. Choose another name, or replace it. Its username and password are then lost,
            and everyone’s charts of that name come from the new address.
          </Notice>
        </div>
      )}
    </FormDialog>
  );
}

function RemoveDialog({ name, onClose }: { name: string; onClose: () => void }) {
  const remove = useChange(Remove, () => {
    toast(`Removed the repository ${name}`);
    onClose();
  });
  return (
    <FormDialog
      title={`Remove ${name}`}
      verb="Remove"
      confirm={name}
      progress={remove}
      onSubmit={() => remove.mutate({ name })}
      onClose={onClose}
    >
      <p>Releases that came from it keep running.</p>
    </FormDialog>
  );
}

function useMayManage() {
  const me = useMe();
  return me && { allowed: me.isAdmin, reason: 'Only an admin may add or remove a repository.' };
}

function RepositoryTable({ repositories, onRemove }: { repositories: Repository[]; onRemove: (name: string) => void }) {
  const decision = useMayManage();
  const { rows, isGone } = useSteadyRows(repositories, (row) => row.name);
  const columns: Column<Repository>[] = [
    { name: 'Name', text: (row) => row.name },
    { name: 'URL', width: '45%', text: (row) => row.url },
    { name: 'Username', text: (row) => row.username },
    {
      name: 'Remove',
      width: '9rem',
      isActions: true,
      cell: ({ name }) => (
        <Guarded decision={decision} aria-label={`Remove ${name}`} onClick={() => onRemove(name)}>
          Remove
        </Guarded>
      ),
    },
  ];
  const empty = (
    <Empty icon={Library} title="No repositories">
      Until an admin adds one, charts can only be uploaded.
    </Empty>
  );
  return (
    <Table
      label="Repositories"
      rows={rows}
      isGone={isGone}
      goneLabel="Removed"
      columns={columns}
      rowKey={(row) => row.name}
      empty={empty}
    />
  );
}

export function Repositories() {
  const [dialog, open] = useDialog();
  const decision = useMayManage();
  const add = () => open((close) => <AddDialog onClose={close} />);
  const remove = (name: string) => open((close) => <RemoveDialog name={name} onClose={close} />);
  return (
    <Page
      title="Helm"
      lead={LEAD}
      actions={
        <Guarded decision={decision} tone="primary" icon={Plus} onClick={add}>
          Add repository
        </Guarded>
      }
    >
      <Tabs label="Helm" tabs={TABS} />
      <Loaded from={useRepositories()}>
        {({ helmRepositories }) => <RepositoryTable repositories={helmRepositories} onRemove={remove} />}
      </Loaded>
      {dialog}
    </Page>
  );
}
