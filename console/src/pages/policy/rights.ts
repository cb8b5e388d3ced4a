import { useGraph } from '../../api/cache';
import { Check } from '../../api/decisions';
import { AccessOf } from '../access/Holdings';
import { typeOf } from './kinds';

/** An owner may create a binding only below their own path, so the server is asked about each path they hold. */
export function useMayCreate(kind: string): boolean {
  const held = useGraph(AccessOf, {}).data?.access.allows.map(({ scope }) => scope) ?? [];
  const paths = [undefined, ...new Set(held)].slice(0, 1000);
  const questions = paths.map((scope) => ({ action: 'create', resource: { type: typeOf(kind), scope } }));
  return useGraph(Check, { questions }).data?.check.some(({ allowed }) => allowed) ?? false;
}
