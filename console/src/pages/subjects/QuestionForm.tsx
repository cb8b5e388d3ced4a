import { CircleHelp } from 'lucide-react';
import { useGraph } from '../../api/cache';
import { readAll, useIsAllowed } from '../../api/decisions';
import { useNamespaces } from '../../api/places';
import { useMe } from '../../api/session';
import { graphql } from '../../gql';
import { Input, Select } from '../../ui/fields';
import { Empty, Loaded, Loading } from '../../ui/states';
import { usePeopleIfAllowed } from '../policy/data';
import { ACCESS_KINDS, AUTOMATION_KINDS, hasPath, typeOf } from '../policy/kinds';
import type { Asking } from './question';

const TeamNames = graphql(`
  query TeamNames {
    objects(kind: "Team") {
      name
    }
  }
`);

/** The names of the Team objects. */
export function useTeamNames(isWanted = true) {
  const { data, error, refetch } = useGraph(TeamNames, isWanted ? {} : null);
  return { data: data?.objects.map(({ name }) => name), error, refetch };
}

/** Suggests those whom the caller may list, and takes any other ID as well. */
export function PrincipalInput({ value, onChange }: { value: string; onChange: (value: string) => void }) {
  const people = usePeopleIfAllowed().items ?? [];
  const written = useTeamNames(useIsAllowed(readAll('team')) === true).data ?? [];
  const teams = [...new Set([...written, ...people.flatMap(({ mappedTeams }) => mappedTeams)])].sort();
  return (
    <Input
      label="Principal"
      placeholder={useMe()?.principal}
      suggestions={[...people.map(({ id }) => id), ...teams.map((name) => `team:${name}`)]}
      value={value}
      onChange={onChange}
    />
  );
}

export function QuestionForm({ asking, withPrincipal }: { asking: Asking; withPrincipal?: boolean }) {
  const { fields, update, on, isKubernetes, clusters } = asking;
  const namespaces = useNamespaces(
    on === 'namespaced' && clusters.includes(fields.cluster) ? fields.cluster : undefined,
  ).data;
  const bind = (name: keyof typeof fields) => ({
    value: fields[name],
    onChange: (value: string) => update({ [name]: value }),
  });
  const isPlatform = on !== undefined && on !== 'nothing' && !isKubernetes;
  const isPolicyObject = [...ACCESS_KINDS, ...AUTOMATION_KINDS].some(({ kind }) => typeOf(kind) === on);
  return (
    <div className="fields">
      {withPrincipal && <PrincipalInput {...bind('as')} />}
      <Input
        label="Action"
        placeholder="Such as k8s/pods/exec"
        suggestions={asking.actions.map(({ name }) => name)}
        {...bind('action')}
      />
      {isKubernetes && <Select label="Cluster" options={clusters} {...bind('cluster')} />}
      {on === 'namespaced' && (
        <Input label="Namespace" placeholder="All at once" suggestions={namespaces ?? []} {...bind('namespace')} />
      )}
      {isPlatform && hasPath(on) && <Input label="Path" placeholder="/ (everywhere)" {...bind('path')} />}
      {isPlatform && (
        <Input label={isPolicyObject ? 'Folder' : 'Namespace'} placeholder="None" {...bind('namespace')} />
      )}
      {(isKubernetes || isPlatform) && <Input label="Name" placeholder="Any" {...bind('name')} />}
      {isPlatform && <Input label="Tags" placeholder="key=value" {...bind('tags')} />}
      {on === 'playbook' && (
        <Select label="Target" options={[['', 'None'], 'config', 'component', 'check']} {...bind('targetType')} />
      )}
      {on === 'playbook' && fields.targetType && (
        <>
          <Input label="Target’s name" {...bind('targetName')} />
          <Input label="Target’s tags" placeholder="key=value" {...bind('targetTags')} />
        </>
      )}
    </div>
  );
}

/** Stands in for the answer while the question is not whole. */
export function Unasked({ asking: { catalogue, on, isKubernetes, fields } }: { asking: Asking }) {
  return (
    <Loaded from={catalogue}>
      {() => {
        if (isKubernetes && !fields.cluster) return <Empty title="There is no cluster to ask about" />;
        if (on) return <Loading />;
        return (
          <Empty icon={CircleHelp} title={fields.action ? 'The catalogue has no such action' : 'Choose an action'}>
            Type part of a name, such as “exec” or “secrets”, to see those that match.
          </Empty>
        );
      }}
    </Loaded>
  );
}
