// What a page shows in place of its content: loading, empty, refused or failed.

import { CircleAlert, CircleCheck, Inbox, Info, Lock, SearchX, TriangleAlert, type LucideIcon } from 'lucide-react';
import type { ReactNode } from 'react';
import { hasCode } from '../api/client';
import { describeError } from '../api/errors';
import { sentence } from '../lib/text';
import { Button } from './Button';

export function Empty({
  icon: Icon = Inbox,
  title,
  children,
}: {
  icon?: LucideIcon;
  title: string;
  children?: ReactNode;
}) {
  return (
    <div className="state">
      <Icon />
      <p className="state-title">{title}</p>
      {children && <div className="state-body">{children}</div>}
    </div>
  );
}

export function Loading() {
  return (
    <div className="skeleton" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

export function Failure({ error, retry }: { error: Error; retry?: () => void }) {
  if (hasCode(error, 'FORBIDDEN'))
    return (
      <Empty icon={Lock} title="You do not have access to this">
        {describeError(error)}
      </Empty>
    );
  if (hasCode(error, 'NOT_FOUND'))
    return (
      <Empty icon={SearchX} title="Not found">
        {describeError(error)}
      </Empty>
    );
  if (hasCode(error, 'BAD_INPUT') || hasCode(error, 'OUTCOME_UNKNOWN')) return <ErrorNotice error={error} />;
  return (
    <div role="alert">
      <Empty icon={CircleAlert} title="This could not be loaded">
        <p>{describeError(error)}</p>
        {retry && <Button onClick={retry}>Try again</Button>}
      </Empty>
    </div>
  );
}

export interface Source<Data> {
  data: Data | undefined;
  error: Error | null;
  refetch?: () => unknown;
}

/**
 * Once a right has ended, what it showed must go too. An outage or a rate limit only makes it old, and closes no
 * shell or form.
 */
export const usable = <Data,>({ data, error }: Source<Data>) =>
  error && !hasCode(error, 'UNAVAILABLE') && !hasCode(error, 'RATE_LIMITED') ? undefined : data;

export function Loaded<Data>({ from, children }: { from: Source<Data>; children: (data: Data) => ReactNode }) {
  const { error, refetch } = from;
  const data = usable(from);
  const retry = refetch && (() => void refetch());
  if (data === undefined) return error ? <Failure error={error} retry={retry} /> : <Loading />;
  return (
    <>
      {error && (
        <Notice tone="warn">
          This may be out of date: {describeError(error)}.{' '}
          <button type="button" className="link" onClick={retry}>
            Try again
          </button>
        </Notice>
      )}
      {children(data)}
    </>
  );
}

const ICONS = { good: CircleCheck, bad: CircleAlert, warn: TriangleAlert, info: Info };

export function Notice({ tone, children }: { tone: keyof typeof ICONS; children: ReactNode }) {
  const Icon = ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={tone === 'bad' ? 'alert' : undefined}>
      <Icon />
      <div>{children}</div>
    </div>
  );
}

/** Why a step failed or, if it got no answer, that it may not have. */
export function ErrorNotice({ error }: { error: Error | null | undefined }) {
  if (!error) return null;
  if (!hasCode(error, 'OUTCOME_UNKNOWN')) return <Notice tone="bad">{describeError(error)}</Notice>;
  return (
    <div role="alert">
      <Notice tone="warn">
        <p>
          <strong>It is not known whether this took effect.</strong> Look before you try again.
        </p>
        <p>{sentence(describeError(error))}</p>
      </Notice>
    </div>
  );
}

/** What the server says that a list leaves out. */
export function ListWarnings({ warnings }: { warnings: string[] }) {
  if (warnings.length === 0) return null;
  return (
    <Notice tone="info">
      {warnings.map((warning) => (
        <div key={warning}>{sentence(warning)}</div>
      ))}
    </Notice>
  );
}
