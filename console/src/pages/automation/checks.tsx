// Whether a check in the catalogue passes.

import { Badge, type Tone } from '../../ui/Badge';
import type { Column } from '../../ui/Table';
import { When } from '../../ui/Time';
import type { FailingCollector } from './collectors';

interface Check {
  agent?: string | null;
  data?: unknown;
}

/** A Canary writes these fields. A check that was pushed can hold anything. */
const fieldsOf = ({ data }: Check) => (data ?? {}) as { passed?: unknown; error?: unknown; checkedAt?: unknown };

const isFrom = (check: Check, canary: FailingCollector) => check.agent === `canary:${canary.reference}`;

/** Whether a Canary failed only because its check did, which the check's own row says. */
export const isToldByCheck = (canary: FailingCollector, checks: Check[]) =>
  checks.some((check) => isFrom(check, canary) && fieldsOf(check).error === canary.error);

function resultOf(check: Check, failing: FailingCollector[]): { tone: Tone; word: string } {
  const { passed } = fieldsOf(check);
  if (passed === false) return { tone: 'bad', word: 'Failed' };
  if (passed !== true) return { tone: 'plain', word: 'No result' };
  const isStale = failing.some((canary) => isFrom(check, canary));
  return isStale ? { tone: 'warn', word: 'Out of date' } : { tone: 'good', word: 'Passed' };
}

/** A check's result, with when it was made and why it failed. */
export const resultColumn = (failing: FailingCollector[]): Column<Check> => ({
  name: 'Result',
  width: '22%',
  text: (check) => resultOf(check, failing).word,
  cell: (check) => {
    const { tone, word } = resultOf(check, failing);
    const { error, checkedAt } = fieldsOf(check);
    return (
      <>
        <Badge tone={tone}>{word}</Badge>{' '}
        {typeof checkedAt === 'string' && Date.parse(checkedAt) > 0 && <When at={checkedAt} />}
        {typeof error === 'string' && <small>{error}</small>}
      </>
    );
  },
});
