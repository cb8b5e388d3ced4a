// The difference between two texts that the browser holds. The server gives diffs only to reviewers.

const CONTEXT_LINES = 2;

/** For each line, the places where it stands, last first. */
function placesOf(lines: string[]): Map<string, number[]> {
  const places = new Map<string, number[]>();
  for (const [index, line] of [...lines.entries()].reverse()) {
    const known = places.get(line);
    if (known) known.push(index);
    else places.set(line, [index]);
  }
  return places;
}

/** Every line of both texts, after `-`, `+` or a space. The result is always right, and not always the shortest. */
function markLines(before: string[], after: string[]): string[] {
  const [leftBefore, leftAfter] = [placesOf(before), placesOf(after)];
  const marked: string[] = [];
  let [atBefore, atAfter] = [0, 0];
  while (atBefore < before.length || atAfter < after.length) {
    const [old, fresh] = [before[atBefore], after[atAfter]];
    // How far it is until each line comes up in the other text. The nearer of the two is kept.
    const untilOld = old === undefined ? -1 : (leftAfter.get(old)?.at(-1) ?? Infinity) - atAfter;
    const untilFresh = fresh === undefined ? -1 : (leftBefore.get(fresh)?.at(-1) ?? Infinity) - atBefore;
    const isSame = old === fresh;
    const isRemoved = !isSame && untilOld >= untilFresh;
    if (old !== undefined && (isSame || isRemoved)) {
      marked.push((isSame ? ' ' : '-') + old);
      leftBefore.get(old)?.pop();
      atBefore++;
    }
    if (fresh !== undefined && !isRemoved) {
      if (!isSame) marked.push(`+${fresh}`);
      leftAfter.get(fresh)?.pop();
      atAfter++;
    }
  }
  return marked;
}

/** The lines that differ with a few around them, as `Diff` takes them. `@@` stands for lines that are left out. */
export function lineDiff(before: string, after: string): string {
  const linesOf = (text: string) => (text === '' ? [] : text.trimEnd().split('\n'));
  const marked = markLines(linesOf(before), linesOf(after));
  const shown: string[] = [];
  for (const [index, line] of marked.entries()) {
    const near = marked.slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1);
    if (near.some((other) => !other.startsWith(' '))) shown.push(line);
    else if (shown.at(-1) !== '@@') shown.push('@@');
  }
  return shown.join('\n');
}
