// How far a binding or an AccessPolicy reaches. The path `/` is easily taken for a blank, and a folder for a limit.

import { shortName } from '../../lib/text';
import { Notice } from '../../ui/states';
import type { Spec } from './data';
import type { ReadField } from './draft';
import { hasPath } from './kinds';

/** The path of a stored binding or AccessPolicy, with the Scope that narrows it. */
export function Reach({ spec: { scope = '/', constraint } }: { spec: Spec }) {
  const within = constraint?.resource?.scopeRef;
  if (scope !== '/') {
    return (
      <>
        <code>{scope}</code>
        {within && <small>Only within the Scope {shortName(within)}</small>}
      </>
    );
  }
  return within ? <>Everywhere within the Scope {shortName(within)}</> : <strong>Everywhere</strong>;
}

/** Says so if the draft is of a binding or an AccessPolicy that neither a path nor a Scope limits. */
export function EverywhereNotice({ read }: { read: ReadField }) {
  const isAtRoot = (read(['spec', 'scope']) ?? '/') === '/';
  const isConstrained = Boolean(read(['spec', 'constraint', 'resource']));
  if (!hasPath(String(read(['kind']))) || !isAtRoot || isConstrained) return null;
  const folder = read(['metadata', 'namespace']);
  return (
    <Notice tone="warn">
      <p>
        At <code>/</code> this applies <strong>everywhere</strong>: in every cluster and Kubernetes namespace that its
        Role reaches. To limit it, give it the path of a resource group.
      </p>
      {typeof folder === 'string' && folder !== 'default' && (
        <p>
          <code>{folder}</code> is only the folder that it is kept in, and does not limit it.
        </p>
      )}
    </Notice>
  );
}
