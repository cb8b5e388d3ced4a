// Which controls to offer. The console holds no rule of its own: it asks the engine that will judge the request.

import { graphql } from '../gql';
import type { CheckQuery } from '../gql/graphql';
import { useGraph } from './cache';

export interface Question {
  as?: string;
  action: string;
  resource?: Record<string, unknown>;
  target?: Record<string, unknown>;
}

export type Decision = CheckQuery['check'][number];

export const Check = graphql(`
  query Check($questions: [JSON!]!) {
    check(questions: $questions) {
      allowed
      reason
      nearestMisses
      requestable
      error
      matched {
        binding
        rule
        deny
        role
        scope
        through
        grant
      }
      indirect {
        how
        actions
        bindings
      }
    }
  }
`);

export interface Place {
  cluster: string;
  namespace?: string | null;
  name?: string;
}

export const inCluster = (action: string, { cluster, namespace, name }: Place): Question => ({
  action,
  resource: { type: 'kubernetes', cluster, namespace: namespace || undefined, name },
});

/** The caller's decision for each named question, once it is known. */
export function useDecisions<Name extends string>(questions: Record<Name, Question>) {
  const { data } = useGraph(Check, { questions: Object.values(questions) });
  const answers = Object.keys(questions).map((name, index) => [name, data?.check[index]]);
  return Object.fromEntries(answers) as Record<Name, Decision | undefined>;
}

/** For extras that a page can do without. Simply trying would put a refusal in the audit log at every visit. */
export const useIsAllowed = (question: Question) => useDecisions({ question }).question?.allowed;

/** False until the server has said otherwise. */
export const useIsRefused = (question: Question) => useIsAllowed(question) === false;

export const readAll = (type: string): Question => ({ action: 'read', resource: { type } });

/** The first refusal among decisions that are all needed, or else one that allows. */
export function allOf(...decisions: (Decision | undefined)[]): Decision | undefined {
  return decisions.includes(undefined) ? undefined : (decisions.find((one) => !one?.allowed) ?? decisions[0]);
}

/** The first that allows among decisions of which one is enough, or else the last refusal. */
export function anyOf(...decisions: (Decision | undefined)[]): Decision | undefined {
  return decisions.includes(undefined) ? undefined : (decisions.find((one) => one?.allowed) ?? decisions.at(-1));
}
