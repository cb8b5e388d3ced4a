// The outcome of a dry run: the errors, or else the warnings, who would gain and lose what, and the objects that would change.

import { ApiError, hasCode } from '../../api/client';
import { graphql } from '../../gql';
import type { RehearsedFragment } from '../../gql/graphql';
import { sentence } from '../../lib/text';
import { Badge } from '../../ui/Badge';
import { Many } from '../../ui/Many';
import { Empty, ErrorNotice, Failure, Loading } from '../../ui/states';
import { Diff, Shifts } from './Impact';
import { Problems } from './Problems';

graphql(`
  fragment Rehearsed on Applied {
    changes {
      verb
      object
    }
    impact {
      objects {
        object
        diff
      }
      shifts {
        gained
        principals
        actions
        places
      }
    }
    warnings {
      severity
      message
      hint
      object
      field
      position {
        line
        column
      }
    }
  }
`);

export const ChangeTitle = ({ verb, object }: { verb: string; object: string }) => (
  <p>
    <Badge tone={verb === 'delete' ? 'bad' : 'info'}>{sentence(verb)}</Badge> {object}
  </p>
);

interface Props {
  rehearsed: RehearsedFragment | undefined;
  error: Error | null;
  /** Runs the dry run again, if it got no answer. */
  retry: () => unknown;
}

export function Review({ rehearsed, error, retry }: Props) {
  if (error instanceof ApiError && error.problems.length > 0) return <Problems problems={error.problems} />;
  if (error && (hasCode(error, 'UNAVAILABLE') || hasCode(error, 'RATE_LIMITED')))
    return <Failure error={error} retry={() => void retry()} />;
  if (error) return <ErrorNotice error={error} />;
  if (!rehearsed) return <Loading />;
  if (rehearsed.changes.length === 0) {
    // A warning may say that what was asked for cannot be done, so the policy is not said to match it.
    return (
      <>
        <Problems problems={rehearsed.warnings} />
        <Empty title="Nothing would change">{rehearsed.warnings.length === 0 && 'The policy says this already.'}</Empty>
      </>
    );
  }
  const diffs = new Map(rehearsed.impact?.objects.map(({ object, diff }) => [object, diff]));
  // One object alone is on the screen already. What a Template makes of its placeholders is not.
  const isOfSeveral = rehearsed.changes.length > 1;
  return (
    <>
      <Problems problems={rehearsed.warnings} />
      <Shifts impact={rehearsed.impact} />
      <Many items={rehearsed.changes} className="card stack">
        {({ verb, object }) => {
          const diff = diffs.get(object);
          return (
            <li key={object} className="stack">
              <ChangeTitle verb={verb} object={object} />
              {verb === 'update' && diff && <Diff text={diff} />}
              {verb !== 'update' && diff && isOfSeveral && (
                <details>
                  <summary>Definition</summary>
                  <Diff text={diff} />
                </details>
              )}
            </li>
          );
        }}
      </Many>
    </>
  );
}
