// Whether the caller has a sort of right anywhere. `check` cannot say that of a right in one namespace.

import { graphql } from '../gql';
import { useGraph } from './cache';

const Reach = graphql(`
  query OwnReach {
    access {
      allows {
        actions
      }
      requestable {
        actions
      }
    }
  }
`);

/**
 * False if the caller neither holds nor may ask for any action that begins with one of these. A query that takes one
 * would then only put a refusal in the audit log. It is undefined until that is known, and true if it cannot be.
 */
export function useMayHaveAny(prefixes: readonly string[]): boolean | undefined {
  const { data, isError } = useGraph(Reach, {});
  if (!data) return isError ? true : undefined;
  const actions = [...data.access.allows, ...data.access.requestable].flatMap((holding) => holding.actions);
  return actions.some((action) => prefixes.some((prefix) => action.startsWith(prefix)));
}
