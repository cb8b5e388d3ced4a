// One request, with all that an approver needs to judge it.

import { Link } from 'wouter';
import type { RequestState } from '../../gql/graphql';
import { roleName, sentence, shortName } from '../../lib/text';
import { Badge, Chips, type Tone } from '../../ui/Badge';
import { Many } from '../../ui/Many';
import { Facts } from '../../ui/Page';
import { Notice } from '../../ui/states';
import { TimeLeft, When } from '../../ui/Time';
import { Where } from '../access/Where';
import { isOpen, requestHref, type AccessRequest } from './data';
import { RequestActions } from './RequestActions';

const MOST_APPROVERS = 5;

const TONES: Partial<Record<RequestState, Tone>> = { Pending: 'warn', Active: 'good', Denied: 'bad' };

export const StateBadge = ({ state }: { state: RequestState }) => <Badge tone={TONES[state]}>{state}</Badge>;

function Term({ request: { state, duration, endsAt } }: { request: AccessRequest }) {
  if (state === 'Active' && endsAt) return <TimeLeft until={endsAt} />;
  return state === 'Pending' ? `${duration} from approval` : `Asked for ${duration}`;
}

/** The content of a request's card. It needs a `DialogHost` around it. */
export function RequestDetails({ request }: { request: AccessRequest }) {
  const { id, state, requester, approvedBy, approvalsNeeded, cluster, namespace } = request;
  const endedAt = request.closedAt ?? request.endsAt;
  const wasEndedByHand = state === 'Denied' || state === 'Revoked';
  const narrowing = [cluster && `cluster ${cluster}`, namespace && `namespace ${namespace}`].filter(Boolean).join(', ');
  return (
    <>
      <div className="section-header">
        <div>
          <h3>{requester}</h3>
          <p className="muted">
            <Link href={requestHref(id)}>{shortName(request.policy)}</Link> · asked <When at={request.createdAt} />
          </p>
        </div>
        <div className="row">
          {request.extends && <Badge tone="info">Extension</Badge>}
          <StateBadge state={state} />
        </div>
      </div>
      <blockquote>{request.reason}</blockquote>
      <Facts
        of={{
          Role: request.role && roleName(request.role),
          Where: request.scope && <Where scope={request.scope} within={request.within} />,
          'Only in': narrowing,
          Time: <Term request={request} />,
          Extends: request.extends && <Link href={requestHref(request.extends)}>The earlier grant</Link>,
          'Extended by': request.extendedBy && <Link href={requestHref(request.extendedBy)}>The later grant</Link>,
          Approvals: state === 'Pending' && `${approvedBy.length} of ${approvalsNeeded}`,
          'Can approve': request.approvers.length > 0 && (
            <Chips items={request.approvers} most={MOST_APPROVERS} canOpen />
          ),
          'Approved by': approvedBy.join(', '),
          Ended: !isOpen(request) && endedAt && <When at={endedAt} />,
          'Ended by': request.closedBy,
          Because: request.closedReason || (wasEndedByHand && <span className="muted">No reason was given</span>),
        }}
      />
      {request.warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {sentence(warning)}.
        </Notice>
      ))}
      <RequestActions request={request} />
    </>
  );
}

export const RequestCard = ({ request }: { request: AccessRequest }) => (
  <li className="card">
    <RequestDetails request={request} />
  </li>
);

export const RequestCards = ({ requests, step }: { requests: AccessRequest[]; step?: number }) => (
  <Many items={requests} className="cards" step={step}>
    {(request) => <RequestCard key={request.id} request={request} />}
  </Many>
);
