import { useState } from 'react';
import { useChange } from '../../api/cache';
import { useClusterNames } from '../../api/places';
import { graphql } from '../../gql';
import { count, roleName, shortName } from '../../lib/text';
import { Dialog, FormDialog } from '../../ui/Dialog';
import { Input, TextArea } from '../../ui/fields';
import { Facts } from '../../ui/Page';
import { Where } from '../access/Where';
import { useOffer, type Offer } from './data';
import { announce } from './outcome';
import { SignInAgain } from './SignInAgain';

const Ask = graphql(`
  mutation Ask($policy: String!, $reason: String!, $duration: String, $cluster: String, $namespace: String) {
    requestAccess(policy: $policy, reason: $reason, duration: $duration, cluster: $cluster, namespace: $namespace) {
      state
      warnings
    }
  }
`);

export const approvalTerms = ({ approvalsNeeded }: Offer) =>
  approvalsNeeded === 0 ? 'Starts at once, and is announced' : `Needs ${count(approvalsNeeded, 'approval')}`;

interface Props {
  offer: Offer;
  /** Where the need arose. The request starts out narrowed to it. */
  place?: { cluster: string; namespace: string };
  onClose: () => void;
}

export function AskDialog({ offer: first, place, onClose }: Props) {
  // The terms can change while the dialog is open, and a sign-in can grow too old.
  const offer = useOffer(first.policy) ?? first;
  const [reason, setReason] = useState('');
  const [duration, setDuration] = useState(offer.maxDuration);
  const [cluster, setCluster] = useState(place?.cluster ?? '');
  const [namespace, setNamespace] = useState(place?.namespace ?? '');
  const clusters = useClusterNames().names;
  const { signInNeeded } = offer;
  const name = shortName(offer.policy);
  const ask = useChange(Ask, ({ requestAccess }) => {
    // Asking again returns the open request, and a warning says so. These words must be true of that one too.
    announce(
      requestAccess.state === 'Active' ? `You have ${name}` : `Your request is waiting for approval: ${name}`,
      requestAccess.warnings,
    );
    onClose();
  });
  const submit = () =>
    ask.mutate({ policy: offer.policy, reason, duration, cluster: cluster || null, namespace: namespace || null });
  const title = `Request ${name}`;
  // The form stays once a reason is typed, so that it can at least be copied.
  if (signInNeeded && reason === '') {
    return (
      <Dialog title={title} onClose={onClose}>
        <SignInAgain needed={signInNeeded} step="ask" />
      </Dialog>
    );
  }
  return (
    <FormDialog
      title={title}
      verb="Send request"
      disabled={Boolean(signInNeeded)}
      progress={ask}
      onSubmit={submit}
      onClose={onClose}
    >
      <Facts
        of={{
          Role: roleName(offer.role),
          Where: <Where scope={offer.scope} within={offer.within} />,
          Approval: approvalTerms(offer),
        }}
      />
      <TextArea label="Reason" required value={reason} onChange={setReason} />
      <Input
        label="Duration"
        hint={`Such as 30m. At most ${offer.maxDuration}.`}
        required
        value={duration}
        onChange={setDuration}
      />
      <div className="fields">
        <Input label="Only in cluster" placeholder="Any" suggestions={clusters} value={cluster} onChange={setCluster} />
        <Input label="Only in namespace" placeholder="Any" value={namespace} onChange={setNamespace} />
      </div>
      {signInNeeded && <SignInAgain needed={signInNeeded} step="ask" />}
    </FormDialog>
  );
}
