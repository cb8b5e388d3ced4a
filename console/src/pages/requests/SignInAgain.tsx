// An AccessPolicy can take a more recent or a stronger sign-in than the one that the session has.

import { rememberPlace, useSession } from '../../api/session';
import type { SignInNeeded } from '../../gql/graphql';
import { withQuery } from '../../lib/text';
import { Notice } from '../../ui/states';

export function SignInAgain({ needed, step }: { needed: SignInNeeded; step: 'ask' | 'extend' | 'approve' }) {
  const all = useSession().data?.providers ?? [];
  // Someone who has only ever had a token has no provider of their own, and must choose one.
  const providers = all.filter(({ name }) => name === (needed.provider ?? name));
  return (
    <Notice tone="info">
      <div className="stack">
        <p>
          <strong>You must sign in again before you {step}.</strong> {needed.why}.
        </p>
        {providers.length === 0 && <p>No identity provider is set up to sign you in. Ask an admin.</p>}
        <div className="row">
          {providers.map(({ name, displayName }) => (
            <a
              key={name}
              className="button primary"
              href={withQuery('/auth/login', { fresh: 'true', provider: name, acr: needed.acr })}
              onClick={rememberPlace}
            >
              Sign in again{providers.length > 1 && ` with ${displayName ?? name}`}
            </a>
          ))}
        </div>
      </div>
    </Notice>
  );
}
