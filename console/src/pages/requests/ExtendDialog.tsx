import { useState } from 'react';
import { useChange } from '../../api/cache';
import { graphql } from '../../gql';
import { shortName } from '../../lib/text';
import { Dialog, FormDialog } from '../../ui/Dialog';
import { Input, TextArea } from '../../ui/fields';
import { approvalTerms } from './AskDialog';
import { useOffer, type AccessRequest } from './data';
import { announce } from './outcome';
import { SignInAgain } from './SignInAgain';

const Extend = graphql(`
  mutation Extend($id: String!, $duration: String!, $reason: String!) {
    extendRequest(id: $id, duration: $duration, reason: $reason) {
      state
      warnings
    }
  }
`);

export function ExtendDialog({ grant, onClose }: { grant: AccessRequest; onClose: () => void }) {
  const [reason, setReason] = useState(grant.reason);
  const [duration, setDuration] = useState(grant.duration);
  const offer = useOffer(grant.policy);
  const extend = useChange(Extend, ({ extendRequest: { state, warnings } }) => {
    const outcome = state === 'Active' ? 'Your access is extended' : 'Your extension is waiting for approval';
    announce(`${outcome}: ${shortName(grant.policy)}`, warnings);
    onClose();
  });
  const title = `Extend ${shortName(grant.policy)}`;
  // The offer is kept current, while `grant` is as it was when the dialog opened.
  const { signInNeeded } = offer ?? grant;
  // The form stays once a reason is typed, so that it can at least be copied.
  if (signInNeeded && reason === grant.reason) {
    return (
      <Dialog title={title} onClose={onClose}>
        <SignInAgain needed={signInNeeded} step="extend" />
      </Dialog>
    );
  }
  return (
    <FormDialog
      title={title}
      verb="Extend"
      disabled={Boolean(signInNeeded)}
      progress={extend}
      onSubmit={() => extend.mutate({ id: grant.id, duration, reason })}
      onClose={onClose}
    >
      <p className="muted">
        An extension is a new request that takes over from this grant, so open shells stay open.{' '}
        {offer && `${approvalTerms(offer)}.`}
      </p>
      <TextArea label="Reason" required value={reason} onChange={setReason} />
      <Input
        label="Duration"
        hint={
          <>It replaces the time that is left, and is not added to it. {offer && `At most ${offer.maxDuration}.`}</>
        }
        required
        value={duration}
        onChange={setDuration}
      />
      {signInNeeded && <SignInAgain needed={signInNeeded} step="extend" />}
    </FormDialog>
  );
}
