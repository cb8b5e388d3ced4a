import { useGraph } from '../../api/cache';
import { anyOf, Check, type Decision } from '../../api/decisions';
import { AccessOf } from '../access/Holdings';
import { hasPath, typeOf } from './kinds';

/** An owner may create a binding only below their own path, so the server is asked about each path they hold. */
export function useMayCreate(kind: string): Decision | undefined {
  const access = useGraph(AccessOf, {});
  const held = access.data?.access.allows.map(({ scope }) => scope) ?? [];
  const paths = hasPath(kind) ? [undefined, ...new Set(held)].slice(0, 1000) : [undefined];
  const questions = paths.map((scope) => ({ action: 'create', resource: { type: typeOf(kind), scope } }));
  const decisions = useGraph(Check, access.isPending ? null : { questions }).data?.check;
  return decisions && anyOf(...decisions);
}
