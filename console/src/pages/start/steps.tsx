// The three steps, each with what the server has of it so far.

import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { path, roleName } from '../../lib/text';
import { Badge } from '../../ui/Badge';
import { Button } from '../../ui/Button';
import { Many } from '../../ui/Many';
import { Section } from '../../ui/Page';
import { StateBadge } from '../clusters/state';
import { specOf } from '../policy/data';
import { objectHref, referenceOf } from '../policy/kinds';
import { signsPeopleIn, someoneFrom, teamsWithAccess, type Setup } from './setup';

interface StepProps {
  title: string;
  lead: string;
  /** Something has been saved for it. That is not yet to say that it works. */
  isBegun: boolean;
  isDone: boolean;
  /** The words on its button. */
  verb: string;
  onAdd: () => void;
  children: ReactNode;
}

function Step({ title, lead, isBegun, isDone, verb, onAdd, children }: StepProps) {
  const unfinished = isBegun ? <Badge tone="warn">Not finished</Badge> : <Badge>To do</Badge>;
  return (
    <div className="card">
      <Section title={title} lead={lead} actions={isDone ? <Badge tone="good">Done</Badge> : unfinished}>
        {isBegun && children}
        <div className="row">
          <Button tone={isBegun ? undefined : 'primary'} onClick={onAdd}>
            {verb}
          </Button>
        </div>
      </Section>
    </div>
  );
}

interface Props {
  setup: Setup;
  onAdd: () => void;
}

export function ClusterStep({ setup: { clusters }, onAdd }: Props) {
  return (
    <Step
      title="1. A cluster"
      lead="Keelward installs itself there, and writes your policy into the cluster’s own RBAC. This is done once a cluster is in sync."
      isBegun={clusters.length > 0}
      isDone={clusters.some(({ status }) => status?.state === 'InSync')}
      verb="Add a cluster"
      onAdd={onAdd}
    >
      <Many items={clusters} className="stack">
        {({ name, status }) => (
          <li key={name}>
            <Link href={path`/clusters/${name}`}>{name}</Link> {status && <StateBadge state={status.state} />}{' '}
            <span className="muted">{status?.message}</span>
          </li>
        )}
      </Many>
    </Step>
  );
}

type Provider = Setup['providers'][number];

export function ProviderStep({ setup, onAdd, onCorrect }: Props & { onCorrect: (provider: Provider) => void }) {
  const providers = setup.providers.filter(signsPeopleIn);
  return (
    <Step
      title="2. An identity provider"
      lead="People sign in with their company account. This is done once someone has."
      isBegun={providers.length > 0}
      isDone={providers.some(({ name }) => someoneFrom(setup, name))}
      verb="Connect a provider"
      onAdd={onAdd}
    >
      <ul className="stack">
        {providers.map((provider) => {
          const person = someoneFrom(setup, provider.name);
          return (
            <li key={provider.name}>
              <Link href={objectHref('IdentityProvider', provider.name)}>{provider.name}</Link>{' '}
              {person ? (
                `has signed in ${person.id}.`
              ) : (
                <>
                  is saved, but nobody has signed in through it. Try it in a private window, so that you stay signed in
                  here.{' '}
                  <button type="button" className="link" onClick={() => onCorrect(provider)}>
                    Correct {provider.name}
                  </button>
                </>
              )}
            </li>
          );
        })}
      </ul>
    </Step>
  );
}

export function TeamStep({ setup, onAdd }: Props) {
  const teams = teamsWithAccess(setup);
  return (
    <Step
      title="3. A first team"
      lead="A team gets a Role in its own namespaces. This is done once a team with members, or with a mapped group, has a binding in force."
      isBegun={teams.length > 0}
      isDone={teams.length > 0}
      verb="Add a team"
      onAdd={onAdd}
    >
      <Many items={teams} className="stack">
        {({ team, binding }) => (
          <li key={team}>
            <strong>{team}</strong> has {roleName(specOf(binding).role ?? '')} at{' '}
            <code>{specOf(binding).scope ?? '/'}</code>, by{' '}
            <Link href={objectHref('RoleBinding', referenceOf(binding))}>{binding.name}</Link>.
          </li>
        )}
      </Many>
    </Step>
  );
}
