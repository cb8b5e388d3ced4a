// Notices what is typed inside an element, whichever fields it holds.

import { useCallback, useRef, type SyntheticEvent } from 'react';

/** A choice or a filter is made again in a moment, so losing one is not worth a question. */
const NOT_WORK = 'select, [type=checkbox], [type=radio], [type=range], [type=search], [data-disposable]';

function holdsText(field: Element) {
  if (!field.isConnected) return false;
  if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) return field.value.trim() !== '';
  return true;
}

/** Put `onInput` on the element. `hasTypedText` says whether a field that was typed in is still there, and not empty. */
export function useTypedText() {
  const edited = useRef(new Set<Element>());
  const onInput = ({ target }: SyntheticEvent) => {
    if (target instanceof Element && !target.matches(NOT_WORK)) edited.current.add(target);
  };
  const hasTypedText = useCallback(() => [...edited.current].some(holdsText), []);
  return { onInput, hasTypedText };
}
