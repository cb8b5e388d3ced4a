// The teams that identity providers fill. Such a team needs no Team object, so it is found in other places.

import { useMemo } from 'react';
import { specOf, useObjectsIfAllowed, usePeopleIfAllowed, type PolicyObject, type TeamMapping } from './data';

export interface MappedTeam {
  providers: Set<string>;
  /** Those of its members who have signed in or been provisioned. */
  members: string[];
}

export interface MappedTeams {
  byName: Map<string, MappedTeam>;
  isLoading: boolean;
  /** False if the caller cannot list people, when an empty `members` says nothing. */
  knowsMembers: boolean;
  /** Sentences on what may be missing. */
  gaps: string[];
}

/** A pattern has one `*`, and never yields `admins`. */
function mayYield({ team: pattern = '*' }: TeamMapping, team: string) {
  const [prefix = '', suffix = ''] = pattern.split('*');
  const isLongEnough = team.length > prefix.length + suffix.length;
  return team !== 'admins' && isLongEnough && team.startsWith(prefix) && team.endsWith(suffix);
}

function teamsNamedBy(object: PolicyObject): string[] {
  const { subjects, except, eligible, approvers } = specOf(object);
  const named = [subjects, except, eligible, approvers].flatMap((selected) => selected?.teams ?? []);
  return named.filter((team) => typeof team === 'string').filter((team) => !team.includes('*'));
}

export function useMappedTeams(): MappedTeams {
  const people = usePeopleIfAllowed();
  const providers = useObjectsIfAllowed('IdentityProvider');
  // A pattern stands for endless names. Those that matter before anyone is in them are the ones that the policy uses.
  const hasPatterns = providers.items?.some((provider) => specOf(provider).teamPatterns?.length) ?? false;
  const bindings = useObjectsIfAllowed('RoleBinding', hasPatterns);
  const policies = useObjectsIfAllowed('AccessPolicy', hasPatterns);

  const byName = useMemo(() => {
    const teams = new Map<string, MappedTeam>();
    const add = (name: string, provider: string | null | undefined) => {
      const team = teams.get(name) ?? { providers: new Set(), members: [] };
      if (provider) team.providers.add(provider);
      teams.set(name, team);
      return team;
    };
    const used = new Set([...(bindings.items ?? []), ...(policies.items ?? [])].flatMap(teamsNamedBy));
    for (const provider of providers.items ?? []) {
      const { teams: mappings = [], teamPatterns = [] } = specOf(provider);
      for (const { team } of mappings) {
        if (team) add(team, provider.name);
      }
      for (const team of used) {
        if (teamPatterns.some((pattern) => mayYield(pattern, team))) add(team, provider.name);
      }
    }
    for (const { id, provider, mappedTeams } of people.items ?? []) {
      for (const team of mappedTeams) add(team, provider).members.push(id);
    }
    return teams;
  }, [people.items, providers.items, bindings.items, policies.items]);

  const gaps: string[] = [];
  if (people.whyNot) gaps.push(`Mapped members are not shown, nor teams known only by them: ${people.whyNot}`);
  const policyGap = providers.whyNot ?? bindings.whyNot ?? policies.whyNot;
  if (policyGap) gaps.push(`Teams that only a provider maps may be missing: ${policyGap}`);
  const isLoading = [people, providers, bindings, policies].some((list) => list.isLoading);
  return { byName, isLoading, knowsMembers: people.items !== undefined, gaps };
}
