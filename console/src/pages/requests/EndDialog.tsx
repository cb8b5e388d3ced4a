// Denying, revoking or withdrawing a request.

import { useState } from 'react';
import { useChange } from '../../api/cache';
import { graphql } from '../../gql';
import { Button } from '../../ui/Button';
import { FormDialog } from '../../ui/Dialog';
import { TextArea } from '../../ui/fields';
import { Notice } from '../../ui/states';
import { subjectOf, useRequests, type AccessRequest } from './data';
import { announce, describeOutcome } from './outcome';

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

export type Ending = 'Deny' | 'Revoke' | 'Withdraw';

interface Props {
  /** As it was when the dialog opened. */
  request: AccessRequest;
  verb: Ending;
  onClose: () => void;
}

/** If someone else answers first, it stays open with the reason that was typed, and says what they did. */
export function EndDialog({ request, verb: firstVerb, onClose }: Props) {
  const [reason, setReason] = useState('');
  const [{ verb, state }, setIntent] = useState({ verb: firstVerb, state: request.state });
  const end = useChange(verb === 'Deny' ? Deny : Revoke, ({ closed }) => {
    announce(`${closed.state}: ${subjectOf(request)}`, closed.warnings);
    onClose();
  });
  const current = useRequests().data?.accessRequests.find(({ id }) => id === request.id) ?? request;
  const isOvertaken = current.state !== state && !end.isPending;
  const revokeInstead = () => {
    end.reset();
    setIntent({ verb: 'Revoke', state: current.state });
  };
  return (
    <FormDialog
      title={`${verb} ${subjectOf(request)}`}
      verb={verb}
      danger
      disabled={isOvertaken}
      progress={end}
      onClose={onClose}
      onSubmit={() => end.mutate({ id: request.id, reason })}
    >
      {verb === 'Revoke' && state === 'Active' && (
        <p>{request.requester} loses this access at once, and shells or logs opened with it through the gateway end.</p>
      )}
      <TextArea
        label="Reason"
        hint="Optional. The requester and the audit log see it."
        value={reason}
        onChange={setReason}
      />
      {isOvertaken && (
        <div role="alert">
          <Notice tone="warn">
            <p>
              <strong>This request changed while you were here.</strong> {describeOutcome(current)}
            </p>
            {current.state === 'Active' && current.canRevoke && (
              <Button onClick={revokeInstead}>Revoke it instead</Button>
            )}
          </Notice>
        </div>
      )}
    </FormDialog>
  );
}
