import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { rememberPlace, signIn, type Session } from '../api/session';
import { sentence, withQuery } from '../lib/text';
import { Button } from '../ui/Button';
import { Input } from '../ui/fields';
import { ErrorNotice, Notice } from '../ui/states';
import logo from './logo.svg';

export function SignIn({ session, linkError }: { session: Session; linkError: Error | null }) {
  const { providers, reason } = session;
  const [token, setToken] = useState('');
  const attempt = useMutation({ mutationFn: signIn });
  const hasProviders = providers.length > 0;
  return (
    <main className="gate">
      <title>Sign in · Keelward</title>
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          attempt.mutate(token.trim());
        }}
      >
        <img src={logo} alt="" width={40} height={40} />
        <div>
          <h1>Sign in to Keelward</h1>
          <p className="muted">Access to your clusters, in one place.</p>
        </div>
        {reason && (
          <div role="status">
            <Notice tone="warn">
              <p>
                <strong>Your session no longer works.</strong>
              </p>
              <p>{sentence(reason)}</p>
            </Notice>
          </div>
        )}
        {providers.map(({ name, displayName }) => (
          <a
            key={name}
            className="button primary"
            href={withQuery('/auth/login', { provider: name })}
            onClick={rememberPlace}
          >
            Continue with {displayName ?? name}
          </a>
        ))}
        {hasProviders && <p className="divider">or</p>}
        <Input
          label="Token"
          type="password"
          required
          value={token}
          onChange={setToken}
          hint={
            hasProviders ? undefined : (
              <>
                The first one is in <code>admin.token</code>, in the server’s data folder.
              </>
            )
          }
        />
        <ErrorNotice error={attempt.isIdle ? linkError : attempt.error} />
        <Button type="submit" tone={hasProviders ? undefined : 'primary'} busy={attempt.isPending}>
          Sign in with token
        </Button>
      </form>
    </main>
  );
}
