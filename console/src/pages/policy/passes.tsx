// How the last pass of a Scraper, Canary or Topology went.

import { When } from '../../ui/Time';
import type { PolicyObject } from './data';

/** For a list, or a row of facts. */
export function LastPass({ object: { lastPass } }: { object: PolicyObject }) {
  if (!lastPass) return <span className="muted">None yet</span>;
  return (
    <>
      {typeof lastPass.error === 'string' ? 'Failed' : 'Succeeded'} <When at={lastPass.at} />
      {lastPass.error && <small>{lastPass.error}</small>}
    </>
  );
}
