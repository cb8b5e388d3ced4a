import { useLayoutEffect, useRef, useState } from 'react';

/** Longer than it takes to see that the page has changed, and to hold back a finger that is on its way. */
const REACTION_MS = 700;

/**
 * Whether an element has been in its place for a moment. Disable a control that acts at one press until it has,
 * since a press that comes sooner was aimed at whatever was there before.
 */
export function useIsStill<Target extends HTMLElement>() {
  const element = useRef<Target>(null);
  const [isStill, setStill] = useState(false);
  useLayoutEffect(() => {
    let place: string | undefined;
    let timer: number | undefined;
    const measure = () => {
      const box = element.current?.getBoundingClientRect();
      const now = box && `${Math.round(box.left + scrollX)} ${Math.round(box.top + scrollY)}`;
      if (now === place) return;
      place = now;
      setStill(false);
      clearTimeout(timer);
      timer = setTimeout(() => setStill(true), REACTION_MS);
    };
    const observer = new MutationObserver(measure);
    observer.observe(element.current?.closest('main') ?? document.body, { childList: true, subtree: true });
    measure();
    return () => {
      observer.disconnect();
      clearTimeout(timer);
    };
  }, []);
  return [element, isStill] as const;
}
