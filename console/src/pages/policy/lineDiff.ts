// The difference between two texts that the browser holds. The server gives diffs only to reviewers.

import { structuredPatch } from 'diff';

/** The lines that differ with a few around them, as `Diff` takes them. `@@` stands for lines that are left out. */
export function lineDiff(before: string, after: string): string {
  const { hunks } = structuredPatch('', '', before, after, '', '', { context: 2 });
  return hunks.flatMap((hunk) => ['@@', ...hunk.lines]).join('\n');
}
