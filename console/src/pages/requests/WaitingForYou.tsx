// The requests that the caller can answer. Approve acts at one tap, so no card here ever takes another's place.

import { CircleCheck } from 'lucide-react';
import { useLayoutEffect, useRef, type ReactNode } from 'react';
import { Link } from 'wouter';
import { Button } from '../../ui/Button';
import { Many } from '../../ui/Many';
import { Empty } from '../../ui/states';
import { useSteadyRows } from '../../ui/useSteadyRows';
import { requestHref, subjectOf, type AccessRequest } from './data';
import { describeOutcome } from './outcome';
import { RequestDetails } from './RequestCard';

const NOTHING = 'Nothing needs your answer';

/** A card that never grows shorter, so that those below it stay where they are. */
function SteadyCard({ isAnswered, children }: { isAnswered: boolean; children: ReactNode }) {
  const card = useRef<HTMLLIElement>(null);
  useLayoutEffect(() => {
    const element = card.current;
    if (!element) return;
    const observer = new ResizeObserver(() => {
      element.style.minHeight = getComputedStyle(element).height;
    });
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return (
    <li ref={card} className={isAnswered ? 'card answered' : 'card'}>
      {children}
    </li>
  );
}

/** `current` is absent if the caller may no longer see the request. */
function Answered({ request, current }: { request: AccessRequest; current: AccessRequest | undefined }) {
  return (
    <>
      <h3>
        <Link href={requestHref(request.id)}>{subjectOf(request)}</Link>
      </h3>
      <p className="muted">{current ? describeOutcome(current) : 'You can no longer see this request.'}</p>
    </>
  );
}

export function WaitingForYou({ requests }: { requests: AccessRequest[] }) {
  const waiting = requests.filter(({ canAnswer }) => canAnswer);
  const { rows, isGone, tidy } = useSteadyRows(waiting, ({ id }) => id);
  if (rows.length === 0) return <Empty icon={CircleCheck} title={NOTHING} />;
  return (
    <>
      <Many items={rows} className="cards steady">
        {(request) => (
          <SteadyCard key={request.id} isAnswered={isGone(request)}>
            {isGone(request) ? (
              <Answered request={request} current={requests.find(({ id }) => id === request.id)} />
            ) : (
              <RequestDetails request={request} />
            )}
          </SteadyCard>
        )}
      </Many>
      {rows.some(isGone) && (
        <div className="row">
          <Button onClick={tidy}>Clear answered</Button>
          {waiting.length === 0 && <span className="muted">{NOTHING}</span>}
        </div>
      )}
    </>
  );
}
