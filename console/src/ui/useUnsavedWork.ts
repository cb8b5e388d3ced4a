// Asks before typed work is discarded by Back, a link, a reload or closing the tab.

import { useEffect } from 'react';

/** One entry for each editor or dialog on the screen, which says whether it holds unsaved work just now. */
const holders = new Set<() => boolean>();

const hasUnsavedWork = () => [...holders].some((holdsWork) => holdsWork());

/** Asks the person. It is the browser's own question, since Back and a click must be answered before they go on. */
export const confirmDiscard = () => confirm('Discard what you have typed? It has not been saved.');

/** Whether the page may be left: it has no unsaved work, or the person agrees to lose it. */
export const mayLeave = () => !hasUnsavedWork() || confirmDiscard();

/** For when the person has agreed already, and the browser must not ask again as it leaves the page. */
export const forgetUnsavedWork = () => holders.clear();

const pageOf = ({ pathname, search }: Location | HTMLAnchorElement) => pathname + search;

let shownPage = pageOf(location);

function rememberPage() {
  shownPage = pageOf(location);
}

function guardHistory(event: PopStateEvent) {
  if (pageOf(location) === shownPage || mayLeave()) {
    rememberPage();
    return;
  }
  // Back cannot be cancelled. The router is kept from hearing of it, and the address is put back.
  event.stopImmediatePropagation();
  history.pushState(null, '', location.origin + shownPage);
}

function guardLink(event: MouseEvent) {
  const link = event.target instanceof Element ? event.target.closest('a[href]') : null;
  if (!(link instanceof HTMLAnchorElement)) return;
  const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey || link.target !== '' || link.download !== '';
  // The browser itself asks about these, in `guardUnload`.
  const leavesConsole = link.origin !== location.origin || link.pathname.startsWith('/auth/');
  if (opensElsewhere || leavesConsole || pageOf(link) === shownPage || mayLeave()) return;
  event.preventDefault();
  event.stopPropagation();
}

function guardUnload(event: BeforeUnloadEvent) {
  if (hasUnsavedWork()) event.preventDefault();
}

// The router announces its own moves with these two events.
addEventListener('pushState', rememberPage);
addEventListener('replaceState', rememberPage);
addEventListener('popstate', guardHistory, { capture: true });
addEventListener('click', guardLink, { capture: true });
addEventListener('beforeunload', guardUnload);

/** Guards work that React's state does not hold. Returns the function that ends the guard. */
export function guardUnsavedWork(holdsWork: () => boolean) {
  holders.add(holdsWork);
  return () => {
    holders.delete(holdsWork);
  };
}

/** While `isDirty`, leaving the page asks first. A call of `navigate`, such as after a save, never asks. */
export function useUnsavedWork(isDirty: boolean) {
  useEffect(() => guardUnsavedWork(() => isDirty), [isDirty]);
}
