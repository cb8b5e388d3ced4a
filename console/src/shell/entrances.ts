// Which sections are of use to the caller, and at which page each opens. Neither question here is ever refused, so
// finding out puts no refusal in the audit log.

import { useGraph } from '../api/cache';
import { Check } from '../api/decisions';
import { AccessOf } from '../pages/access/Holdings';
import { ACCESS_KINDS, AUTOMATION_KINDS, kindHref, PLAYBOOK, typeOf, type Kind } from '../pages/policy/kinds';

/** These take no resource, so `check` answers for them exactly. */
const SERVER_ACTIONS = [
  'platform/audit/read',
  'platform/access/review',
  'platform/lock/write',
  'rbac/projector/read',
  'rbac/projector/apply',
];

/** A page, and the actions of which one makes it worth opening. An action stands for all that begin with it. */
type Entrance = [href: string, ...actions: string[]];

const listOf = ({ kind }: Kind): Entrance => [kindHref(kind), `platform/${typeOf(kind)}/read`];

const ENTRANCES: Record<string, Entrance[]> = {
  '/workloads': [
    ['/workloads', 'k8s/deployments/read', 'k8s/statefulsets/read', 'k8s/daemonsets/read'],
    ['/workloads/pods', 'k8s/pods/read'],
    ['/workloads/events', 'k8s/events/read'],
  ],
  '/helm': [['/helm', 'helm/']],
  '/automation': [
    listOf(PLAYBOOK),
    ['/automation/runs', 'platform/playbook/'],
    ['/automation/catalogue', 'platform/config/read', 'platform/component/read', 'platform/check/read'],
    ...AUTOMATION_KINDS.map(listOf),
  ],
  // Whoever holds any right may have their own access explained.
  '/subjects': [['/subjects', '']],
  '/policy': [...ACCESS_KINDS.map(listOf), ['/policy/history', 'platform/access/review']],
  '/clusters': [['/clusters', 'platform/cluster/', 'rbac/projector/', 'k8s/cluster/administer']],
  '/audit': [
    ['/audit', 'platform/audit/read'],
    ['/audit/recordings', 'platform/recording/read'],
    ['/audit/review', 'platform/access/review'],
    ['/audit/locks', 'platform/lock/write'],
  ],
};

/** The actions that the caller has somewhere. `check` cannot say that of a right in one namespace, but holdings can. */
function useHeldActions() {
  const holdings = useGraph(AccessOf, {});
  const decisions = useGraph(Check, { questions: SERVER_ACTIONS.map((action) => ({ action })) });
  if (!holdings.data || !decisions.data) return { held: undefined, hasFailed: holdings.isError || decisions.isError };
  const held = new Set(holdings.data.access.allows.flatMap(({ actions }) => actions));
  for (const [index, action] of SERVER_ACTIONS.entries()) {
    if (decisions.data.check[index]?.allowed) held.add(action);
    else held.delete(action);
  }
  return { held: [...held], hasFailed: false };
}

/**
 * Returns a function that gives the page at which a section opens, or nothing if all of it would refuse the caller.
 * A section that is not listed above is for everyone. So is every section when the server cannot say.
 */
export function useEntrances() {
  const { held, hasFailed } = useHeldActions();
  const holds = (prefix: string) => held?.some((action) => action.startsWith(prefix));
  return (section: string): string | undefined => {
    const entrances = ENTRANCES[section];
    if (!entrances || hasFailed) return section;
    return entrances.find(([, ...actions]) => actions.some(holds))?.[0];
  };
}
