// A cluster's labels, as someone types them.

import { parseLabels, words } from '../../lib/text';

/** Why a text is not a list of labels, or null. Bindings select by them, so a slip is not guessed at. */
export function labelProblem(text: string): string | null {
  const keys = new Set<string>();
  for (const word of words(text)) {
    const key = /^([^=]+)=/.exec(word)?.[1];
    if (!key) return `“${word}” is not a label. Write each as key=value, with no spaces.`;
    if (keys.has(key)) return `The key “${key}” is given twice.`;
    keys.add(key);
  }
  return null;
}

/** Only what differs is sent, so that a label which someone else has changed meanwhile is left as they made it. */
export function labelChanges(textBefore: string, text: string) {
  const before = new Map(Object.entries(parseLabels(textBefore)));
  const after = new Map(Object.entries(parseLabels(text)));
  return {
    set: Object.fromEntries([...after].filter(([key, value]) => before.get(key) !== value)),
    remove: [...before.keys()].filter((key) => !after.has(key)),
  };
}
