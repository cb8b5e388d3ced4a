// The ways to a Secret that are left to someone who may not read it, such as a pod that mounts it.

import type { Decision, Question } from '../../api/decisions';
import { sentence, shortName } from '../../lib/text';
import { Chips } from '../../ui/Badge';
import { Facts, Section } from '../../ui/Page';

export const REVEAL = 'k8s/secrets/reveal';

/** The server takes an action's name in any case. */
export const isReveal = (action: string) => action.toLowerCase() === REVEAL;

/** Without this, an answer that lists no route would read as proof that there is none. */
export function UnlistedRoutes({ question: { action, resource } }: { question: Question }) {
  if (!isReveal(action)) return null;
  const isAllNamespaces = resource && !resource.namespace;
  return (
    <p className="muted">
      Routes that begin in another namespace, by a node or a ServiceAccount, are not listed.
      {isAllNamespaces &&
        ' This question is about all namespaces at once. Name one to see the routes that begin in it.'}
    </p>
  );
}

export function IndirectRoutes({ routes, isDenied }: { routes: Decision['indirect']; isDenied: boolean }) {
  const setting = <code>closeIndirectRoutes: true</code>;
  const remedy = isDenied ? (
    <>Setting {setting} on the deny closes them, for the Secrets that it covers.</>
  ) : (
    <>
      A deny of <code>{REVEAL}</code> with {setting} closes them.
    </>
  );
  return (
    <Section title="Indirect routes" lead={<>Each of these leads to the Secret’s value. {remedy}</>}>
      <ul className="cards">
        {routes.map(({ how, actions, bindings }) => (
          <li key={how} className="card">
            <h3>{sentence(how)}</h3>
            <Facts
              of={{
                Actions: <Chips items={actions} most={4} canOpen />,
                'Given by': <Chips items={bindings.map(shortName)} most={4} canOpen />,
              }}
            />
          </li>
        ))}
      </ul>
    </Section>
  );
}
