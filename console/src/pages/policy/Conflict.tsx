// What someone else has done to an object since it was read for an edit or a deletion.

import type { ReactNode } from 'react';
import { describeError } from '../../api/errors';
import { sentence } from '../../lib/text';
import { Notice } from '../../ui/states';
import type { Version } from './data';
import { Diff } from './Impact';
import { lineDiff } from './lineDiff';

interface Props {
  /** The version that the work began from. Null if there was none. */
  base: Version | null;
  /** Null if it has been deleted. */
  latest: Version | null;
  /** The server's refusal, if it has come to that. */
  refusal: Error | null;
  /** What can be done now. */
  children: ReactNode;
}

export function Conflict({ base, latest, refusal, children }: Props) {
  const differs = base?.yaml !== latest?.yaml;
  return (
    <section aria-label="Changed meanwhile">
      <Notice tone="bad">
        <div className="stack">
          {refusal && <p>{sentence(describeError(refusal))}.</p>}
          {differs && !latest && <p>This object has been deleted since you began, or you may no longer read it.</p>}
          {differs && latest && (
            <>
              <p>This object has been changed since you began:</p>
              <Diff text={lineDiff(base?.yaml ?? '', latest.yaml)} />
            </>
          )}
          {children}
        </div>
      </Notice>
    </section>
  );
}
