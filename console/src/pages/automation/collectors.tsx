// The Scrapers, Canaries and Topologies that fail. Their items stay in the catalogue as they last were.

import { Link } from 'wouter';
import { useGraph } from '../../api/cache';
import { readAll, useIsAllowed } from '../../api/decisions';
import { graphql } from '../../gql';
import { shortName } from '../../lib/text';
import { Notice, usable } from '../../ui/states';
import { When } from '../../ui/Time';
import { objectHref, referenceOf, typeOf } from '../policy/kinds';

const LastPasses = graphql(`
  query LastPasses($kind: String!) {
    objects(kind: $kind) {
      namespace
      name
      lastPass {
        at
        error
      }
    }
  }
`);

/** A pass makes no revision, so nothing announces it. */
export const POLL_MS = 10_000;

const KIND_THAT_YIELDS: Record<string, string | undefined> = { check: 'Canary', component: 'Topology' };

export interface FailingCollector {
  kind: string;
  reference: string;
  at: string;
  error: string;
}

/** Those that yield a type of item, and whose last pass failed. There are none for someone who may not list them. */
export function useFailingCollectors(itemType: string): FailingCollector[] {
  const kind = KIND_THAT_YIELDS[itemType] ?? 'Scraper';
  const isAllowed = useIsAllowed(readAll(typeOf(kind)));
  const query = useGraph(LastPasses, isAllowed ? { kind } : null, { refetchInterval: POLL_MS });
  return (usable(query)?.objects ?? []).flatMap(({ lastPass, ...object }) =>
    lastPass?.error ? [{ kind, reference: referenceOf(object), at: lastPass.at, error: lastPass.error }] : [],
  );
}

export function FailingCollectors({ failing }: { failing: FailingCollector[] }) {
  if (failing.length === 0) return null;
  return (
    <Notice tone="warn">
      <p>The items of these may be missing or out of date.</p>
      {failing.map(({ kind, reference, at, error }) => (
        <p key={reference}>
          {kind} <Link href={objectHref(kind, reference)}>{shortName(reference)}</Link> failed <When at={at} />: {error}
        </p>
      ))}
    </Notice>
  );
}
