// Where someone who is not an admin may write bindings, and with which Roles.

import { useGraph } from '../../api/cache';
import { useMe } from '../../api/session';
import { graphql } from '../../gql';
import type { GrantablePlacesQuery } from '../../gql/graphql';
import type { Source } from '../../ui/states';

const Places = graphql(`
  query GrantablePlaces {
    grantablePlaces {
      scope
      roles
    }
  }
`);

export type GrantablePlace = GrantablePlacesQuery['grantablePlaces'][number];

/** Null for an admin, who may bind any Role anywhere, even one that is yet to be written. */
export function useGrantablePlaces(isWanted = true): Source<GrantablePlace[] | null> {
  const isAdmin = useMe()?.isAdmin;
  const { data, error, refetch } = useGraph(Places, isWanted && isAdmin === false ? {} : null);
  return { data: isAdmin || !isWanted ? null : data?.grantablePlaces, error, refetch };
}
