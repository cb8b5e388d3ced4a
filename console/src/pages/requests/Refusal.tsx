// A refusal that offers the way forward, when the server says that there is one.

import { Lock } from 'lucide-react';
import { Link } from 'wouter';
import type { Decision } from '../../api/decisions';
import { useMe } from '../../api/session';
import { shortName } from '../../lib/text';
import { Badge } from '../../ui/Badge';
import { Button } from '../../ui/Button';
import { useDialog } from '../../ui/Dialog';
import { Empty } from '../../ui/states';
import { AskDialog } from './AskDialog';
import { useOffers, useRequests } from './data';

interface Props {
  title: string;
  decision: Decision;
  place: { cluster: string; namespace: string };
  explanation: string;
}

export function Refusal({ title, decision, place, explanation }: Props) {
  const [dialog, open] = useDialog();
  const me = useMe();
  const offers = useOffers().data?.offers.filter(({ policy }) => decision.requestable.includes(policy));
  const pending = useRequests().data?.accessRequests.filter(
    ({ requester, state, cluster, namespace }) =>
      requester === me?.principal &&
      state === 'Pending' &&
      (cluster ?? place.cluster) === place.cluster &&
      (namespace ?? place.namespace) === place.namespace,
  );
  return (
    <>
      <Empty icon={Lock} title={title}>
        <p>{decision.error ?? decision.reason}</p>
        {offers?.map((offer) =>
          pending?.some(({ policy }) => policy === offer.policy) ? (
            <Badge key={offer.policy} tone="warn">
              {shortName(offer.policy)} is waiting for approval
            </Badge>
          ) : (
            <Button
              key={offer.policy}
              tone="primary"
              onClick={() => open((close) => <AskDialog offer={offer} place={place} onClose={close} />)}
            >
              Request {shortName(offer.policy)}
            </Button>
          ),
        )}
        <Link href={explanation}>See why</Link>
      </Empty>
      {dialog}
    </>
  );
}
