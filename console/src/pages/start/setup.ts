// What a server has of a cluster, a provider and a team, and whether each works. All of it is read from the server,
// so it is as true of what the command line made as of what these forms did.

import { useGraph } from '../../api/cache';
import { graphql } from '../../gql';
import type { SetupQuery } from '../../gql/graphql';
import { specOf } from '../policy/data';

const SetupFacts = graphql(`
  query Setup {
    clusters {
      name
      status {
        state
        message
      }
    }
    providers: objects(kind: "IdentityProvider") {
      name
      json
    }
    teams: objects(kind: "Team") {
      name
      json
    }
    boundaries: objects(kind: "Boundary") {
      name
    }
    bindings: objects(kind: "RoleBinding") {
      namespace
      name
      builtIn
      json
      conditions {
        type
        status
      }
    }
    people {
      id
      provider
      teams
      status
      provisioned
      lastSeenAt
      lastConfirmedAt
    }
  }
`);

export type Setup = SetupQuery;

/** A cluster's health changes without a revision, so this asks again. */
export const useSetup = () => useGraph(SetupFacts, {}, { refetchInterval: 5_000, gcTime: 0 });

/** A provider for CI jobs alone signs nobody in. */
export const signsPeopleIn = (provider: { json: unknown }) => specOf(provider).signIn !== undefined;

/** Someone who has come through a provider. Only that shows that its address, client and secret are right. */
export function someoneFrom({ people }: Setup, provider: string) {
  return people.find((person) => {
    // SCIM confirms people who have never signed in.
    const isOnlyProvisioned = person.provisioned && !person.lastSeenAt;
    return person.provider === provider && person.status === 'active' && person.lastConfirmedAt && !isOnlyProvisioned;
  });
}

const teamsOf = (binding: { json: unknown }) => (specOf(binding).subjects?.teams ?? []) as string[];

const mappedTeams = ({ providers }: Setup) =>
  providers.flatMap((provider) => specOf(provider).teams ?? []).map(({ team }) => team);

/** The teams, other than `admins`, that have members or a group mapped to them, each with a binding in force. */
export function teamsWithAccess(setup: Setup) {
  const filled = new Set([
    ...setup.teams.filter((team) => specOf(team).members?.length).map(({ name }) => name),
    ...mappedTeams(setup),
    ...setup.people.flatMap(({ teams }) => teams),
  ]);
  filled.delete('admins');

  const found = new Map<string, Setup['bindings'][number]>();
  for (const binding of setup.bindings) {
    const { deny, expiresAt } = specOf(binding);
    const isReady = binding.conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
    const hasExpired = expiresAt !== undefined && Date.parse(expiresAt) <= Date.now();
    if (binding.builtIn || deny || !isReady || hasExpired) continue;
    for (const team of teamsOf(binding)) {
      if (filled.has(team)) found.set(team, binding);
    }
  }
  return [...found].map(([team, binding]) => ({ team, binding }));
}

/** A team needs no object of its own: a mapping can fill it, and a binding can name it, as one does `admins`. */
export function isTeamNameInUse(setup: Setup, name: string) {
  return (
    setup.teams.some((team) => team.name === name) ||
    mappedTeams(setup).includes(name) ||
    setup.people.some(({ teams }) => teams.includes(name)) ||
    setup.bindings.some((binding) => teamsOf(binding).includes(name))
  );
}
