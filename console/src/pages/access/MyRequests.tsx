// The caller's own requests: those that are open, and those that did not run their course.

import { useState } from 'react';
import { Link } from 'wouter';
import type { RequestState } from '../../gql/graphql';
import { Section } from '../../ui/Page';
import { isOpen, type AccessRequest } from '../requests/data';
import { RequestCards } from '../requests/RequestCard';

const CUT_SHORT: RequestState[] = ['Denied', 'Revoked', 'Lapsed'];
const WEEK_MS = 7 * 24 * 3_600_000;

export function MyRequests({ requests }: { requests: AccessRequest[] }) {
  const [weekAgo] = useState(() => Date.now() - WEEK_MS);
  const open = requests.filter(isOpen);
  const ended = requests.filter(
    ({ state, closedAt, createdAt }) => CUT_SHORT.includes(state) && Date.parse(closedAt ?? createdAt) > weekAgo,
  );
  return (
    <>
      {open.length > 0 && (
        <Section title="My requests and grants">
          <RequestCards requests={open} />
        </Section>
      )}
      {ended.length > 0 && (
        <Section
          title="Recently ended"
          lead="Denied, revoked or left unanswered in the last seven days."
          actions={<Link href="/requests">All requests</Link>}
        >
          <RequestCards requests={ended} step={3} />
        </Section>
      )}
    </>
  );
}
