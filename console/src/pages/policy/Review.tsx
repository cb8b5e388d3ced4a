// The outcome of a dry run: the errors, or else the objects that would change and the warnings.

import { ApiError } from '../../api/client';
import { graphql } from '../../gql';
import type { RehearsedFragment } from '../../gql/graphql';
import { sentence } from '../../lib/text';
import { Badge } from '../../ui/Badge';
import { Many } from '../../ui/Many';
import { Empty, ErrorNotice, Loading } from '../../ui/states';
import { Problems } from './Problems';

graphql(`
  fragment Rehearsed on Applied {
    changes {
      verb
      object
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

export function Review({ rehearsed, error }: { rehearsed: RehearsedFragment | undefined; error: Error | null }) {
  if (error instanceof ApiError && error.problems.length > 0) return <Problems problems={error.problems} />;
  if (error) return <ErrorNotice error={error} />;
  if (!rehearsed) return <Loading />;
  if (rehearsed.changes.length === 0) return <Empty title="No change">The policy says this already.</Empty>;
  return (
    <>
      <Many items={rehearsed.changes} className="card stack">
        {({ verb, object }) => (
          <li key={object}>
            <Badge tone={verb === 'delete' ? 'bad' : 'info'}>{sentence(verb)}</Badge> {object}
          </li>
        )}
      </Many>
      <Problems problems={rehearsed.warnings} />
    </>
  );
}
