// One request, with all that an approver needs to judge it.

import { useState } from 'react';
import { Link } from 'wouter';
import { useChange } from '../../api/cache';
import { useMe } from '../../api/session';
import { graphql } from '../../gql';
import type { RequestState } from '../../gql/graphql';
import { roleName, sentence, shortName } from '../../lib/text';
import { Badge, Chips, type Tone } from '../../ui/Badge';
import { Button } from '../../ui/Button';
import { FormDialog, useDialog } from '../../ui/Dialog';
import { TextArea } from '../../ui/fields';
import { Many } from '../../ui/Many';
import { Facts } from '../../ui/Page';
import { ErrorNotice, Notice } from '../../ui/states';
import { TimeLeft, When } from '../../ui/Time';
import { isOpen, requestHref, type AccessRequest } from './data';
import { ExtendDialog } from './ExtendDialog';
import { ChangesLink } from './GrantChanges';
import { announce } from './outcome';
import { SignInAgain } from './SignInAgain';

const Approve = graphql(`
  mutation Approve($id: String!) {
    approveRequest(id: $id) {
      state
      warnings
    }
  }
`);

const Deny = graphql(`
  mutation Deny($id: String!, $reason: String!) {
    closed: denyRequest(id: $id, reason: $reason) {
      state
      warnings
    }
  }
`);

const Revoke = graphql(`
  mutation Revoke($id: String!, $reason: String!) {
    closed: revokeRequest(id: $id, reason: $reason) {
      state
      warnings
    }
  }
`);

const MOST_APPROVERS = 5;

const TONES: Partial<Record<RequestState, Tone>> = { Pending: 'warn', Active: 'good', Denied: 'bad' };

export const StateBadge = ({ state }: { state: RequestState }) => <Badge tone={TONES[state]}>{state}</Badge>;

type Ending = 'Deny' | 'Revoke' | 'Withdraw';

function EndDialog({ request, verb, onClose }: { request: AccessRequest; verb: Ending; onClose: () => void }) {
  const [reason, setReason] = useState('');
  const end = useChange(verb === 'Deny' ? Deny : Revoke, ({ closed }) => {
    announce(`${closed.state}: ${shortName(request.policy)} for ${request.requester}`, closed.warnings);
    onClose();
  });
  return (
    <FormDialog
      title={`${verb} ${shortName(request.policy)}`}
      verb={verb}
      danger
      progress={end}
      onClose={onClose}
      onSubmit={() => end.mutate({ id: request.id, reason })}
    >
      {verb === 'Revoke' && (
        <p>{request.requester} loses this access at once, and shells or logs opened with it through the gateway end.</p>
      )}
      <TextArea
        label="Reason"
        hint="Optional. The requester and the audit log see it."
        value={reason}
        onChange={setReason}
      />
    </FormDialog>
  );
}

function Term({ request: { state, duration, endsAt } }: { request: AccessRequest }) {
  if (state === 'Active' && endsAt) return <TimeLeft until={endsAt} />;
  return state === 'Pending' ? `${duration} from approval` : `Asked for ${duration}`;
}

export function RequestCard({ request }: { request: AccessRequest }) {
  const { id, state, requester, approvedBy, approvalsNeeded, cluster, namespace, signInNeeded } = request;
  const endedAt = request.closedAt ?? request.endsAt;
  const isOwn = useMe()?.principal === requester;
  const [dialog, open] = useDialog();
  const approve = useChange(Approve, ({ approveRequest }) => {
    announce(
      approveRequest.state === 'Active' ? `${requester} now has access` : 'Approved. It needs another approver too.',
      approveRequest.warnings,
    );
  });
  const ender = (verb: Ending) => (
    <Button onClick={() => open((close) => <EndDialog request={request} verb={verb} onClose={close} />)}>{verb}</Button>
  );
  const narrowing = [cluster && `cluster ${cluster}`, namespace && `namespace ${namespace}`].filter(Boolean).join(', ');
  return (
    <li className="card">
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
          Where: request.scope && <code>{request.scope}</code>,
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
          Because: request.closedReason,
        }}
      />
      {request.warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {sentence(warning)}.
        </Notice>
      ))}
      {request.canAnswer && signInNeeded ? (
        <SignInAgain needed={signInNeeded} step="approve" />
      ) : (
        <ErrorNotice error={approve.error} />
      )}
      <div className="card-actions">
        {request.canAnswer ? (
          <>
            {!signInNeeded && (
              <Button tone="primary" busy={approve.isPending} onClick={() => approve.mutate({ id })}>
                Approve
              </Button>
            )}
            {ender('Deny')}
          </>
        ) : (
          request.canRevoke && ender(isOwn && state === 'Pending' ? 'Withdraw' : 'Revoke')
        )}
        {request.canExtend && (
          <Button onClick={() => open((close) => <ExtendDialog grant={request} onClose={close} />)}>Extend</Button>
        )}
        <ChangesLink request={request} className="button" />
      </div>
      {dialog}
    </li>
  );
}

export const RequestCards = ({ requests }: { requests: AccessRequest[] }) => (
  <Many items={requests} className="cards">
    {(request) => <RequestCard key={request.id} request={request} />}
  </Many>
);
