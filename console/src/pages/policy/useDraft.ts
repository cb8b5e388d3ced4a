// The text in an editor, and the stored version that it was begun from.

import { useState } from 'react';
import type { Version } from './data';

export interface Draft {
  text: string;
  /** The version that a save replaces. Null if a save creates the object. */
  base: Version | null;
  /** The version that is stored now, as far as the page knows. */
  latest: Version | null;
  /** Whether anything has been typed that is not saved. */
  isDirty: boolean;
  setText: (text: string) => void;
  /** Keeps the text, and lets a save replace `latest`. */
  rebase: () => void;
  /** Drops the text for `latest`. */
  discard: () => void;
}

/**
 * Until something is typed, the draft follows `latest`, or is `blank` if there is none. From then on only the person
 * moves its base, so no refresh can make a save replace a version that they have not seen.
 */
export function useDraft(latest: Version | null, blank = ''): Draft {
  const [typed, setTyped] = useState<{ text: string; base: Version | null } | null>(null);
  const { text, base } = typed ?? { text: latest?.yaml ?? blank, base: latest };
  const isUntouched = (candidate: string) => base?.yaml === latest?.yaml && candidate === (latest?.yaml ?? blank);
  return {
    text,
    base,
    latest,
    isDirty: typed !== null,
    setText: (next) => setTyped(isUntouched(next) ? null : { text: next, base }),
    rebase: () => setTyped({ text, base: latest }),
    discard: () => setTyped(null),
  };
}
