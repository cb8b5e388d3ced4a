import { Library, Plus } from 'lucide-react';
import { useState } from 'react';
import { useChange, useGraph } from '../../api/cache';
import { useMe } from '../../api/session';
import { graphql } from '../../gql';
import type { HelmRepositoriesQuery } from '../../gql/graphql';
import { Button } from '../../ui/Button';
import { FormDialog, useDialog } from '../../ui/Dialog';
import { Input } from '../../ui/fields';
import { Page, Tabs } from '../../ui/Page';
import { Empty, Loaded } from '../../ui/states';
import { Table, type Column } from '../../ui/Table';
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
  mutation AddHelmRepository($name: String!, $url: String!, $username: String, $password: String) {
    addHelmRepository(name: $name, url: $url, username: $username, password: $password)
  }
`);

const Remove = graphql(`
  mutation RemoveHelmRepository($name: String!) {
    removeHelmRepository(name: $name)
  }
`);

export const useRepositories = () => useGraph(List, {});

function AddDialog({ onClose }: { onClose: () => void }) {
  const [fields, setFields] = useState({ name: '', url: '', username: '', password: '' });
  const bind = (field: keyof typeof fields) => ({
    value: fields[field],
    onChange: (value: string) => setFields({ ...fields, [field]: value }),
  });
  const add = useChange(Add, onClose);
  const submit = () => add.mutate({ ...fields, username: fields.username || null, password: fields.password || null });
  return (
    <FormDialog title="Add a repository" verb="Add" progress={add} onSubmit={submit} onClose={onClose}>
      <Input label="Name" required {...bind('name')} />
      <Input label="URL" hint="It begins with https:// or oci://." required {...bind('url')} />
      <div className="fields">
        <Input label="Username" placeholder="None" {...bind('username')} />
        <Input label="Password" type="password" autoComplete="new-password" {...bind('password')} />
      </div>
    </FormDialog>
  );
}

function RemoveDialog({ name, onClose }: { name: string; onClose: () => void }) {
  const remove = useChange(Remove, onClose);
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

export function Repositories() {
  const [dialog, open] = useDialog();
  const isAdmin = useMe()?.isAdmin;
  const columns: Column<HelmRepositoriesQuery['helmRepositories'][number]>[] = [
    { name: 'Name', text: (row) => row.name },
    { name: 'URL', width: '45%', text: (row) => row.url },
    { name: 'Username', text: (row) => row.username },
    {
      name: 'Remove',
      width: '8rem',
      isActions: true,
      cell: ({ name }) =>
        isAdmin && (
          <Button
            aria-label={`Remove ${name}`}
            onClick={() => open((close) => <RemoveDialog name={name} onClose={close} />)}
          >
            Remove
          </Button>
        ),
    },
  ];
  const empty = (
    <Empty icon={Library} title="No repositories">
      Until an admin adds one, charts can only be uploaded.
    </Empty>
  );
  return (
    <Page
      title="Helm"
      lead={LEAD}
      actions={
        isAdmin && (
          <Button tone="primary" icon={Plus} onClick={() => open((close) => <AddDialog onClose={close} />)}>
            Add repository
          </Button>
        )
      }
    >
      <Tabs label="Helm" tabs={TABS} />
      <Loaded from={useRepositories()}>
        {({ helmRepositories }) => (
          <Table
            label="Repositories"
            rows={helmRepositories}
            columns={columns}
            rowKey={(row) => row.name}
            empty={empty}
          />
        )}
      </Loaded>
      {dialog}
    </Page>
  );
}
