import { CircleHelp } from 'lucide-react';
import { useGraph } from '../../api/cache';
import { readAll, useIsAllowed } from '../../api/decisions';
import { useNamespaces } from '../../api/places';
import { useMe } from '../../api/session';
import { graphql } from '../../gql';
import { Input, Select } from '../../ui/fields';
import { Empty, Loaded, Loading } from '../../ui/states';
import type { Asking } from './question';

const Principals = graphql(`
  query Principals {
    people {
      id
      mappedTeams
    }
  }
`);

const TeamNames = graphql(`
  query TeamNames {
    objects(kind: "Team") {
      name
    }
  }
`);

const usePeopleIfAllowed = () => useGraph(Principals, useIsAllowed(readAll('person')) ? {} : null).data?.people ?? [];

/** A team that a provider maps needs no Team object, and is then known only by its members. */
export function useTeamNames(isWanted = true) {
  const { data, error, refetch } = useGraph(TeamNames, isWanted ? {} : null);
  const mapped = usePeopleIfAllowed().flatMap(({ mappedTeams }) => mappedTeams);
  const names = data && [...new Set([...data.objects.map(({ name }) => name), ...mapped])].sort();
  return { data: names, error, refetch };
}

/** Suggests those whom the caller may list, and takes any other ID as well. */
export function PrincipalInput({ value, onChange }: { value: string; onChange: (value: string) => void }) {
  const people = usePeopleIfAllowed().map(({ id }) => id);
  const teams = useTeamNames(useIsAllowed(readAll('team')) === true).data?.map((name) => `team:${name}`) ?? [];
  return (
    <Input
      label="Principal"
      placeholder={useMe()?.principal}
      suggestions={[...people, ...teams]}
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
      {isPlatform && <Input label="Namespace" placeholder="None" {...bind('namespace')} />}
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
