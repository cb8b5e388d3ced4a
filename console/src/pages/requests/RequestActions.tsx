// What can be done with a request. Each button names the request, and one that is refused says why.

import { useChange } from '../../api/cache';
import { useMe } from '../../api/session';
import { graphql } from '../../gql';
import { sentence } from '../../lib/text';
import { Button, Refused } from '../../ui/Button';
import { useOpenDialog } from '../../ui/DialogHost';
import { ErrorNotice } from '../../ui/states';
import { useIsStill } from '../../ui/useIsStill';
import { subjectOf, type AccessRequest } from './data';
import { EndDialog, type Ending } from './EndDialog';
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

/** The server says only that the caller cannot answer. This puts the likely cause in words. */
function whyNoAnswer({ requester, approvedBy }: AccessRequest, me: string | undefined) {
  if (requester === me) return 'Nobody may answer their own request.';
  if (me && approvedBy.includes(me)) return 'You have approved this already. It needs another approver too.';
  return 'You are not among those who can approve this request.';
}

export function RequestActions({ request }: { request: AccessRequest }) {
  const { id, state, canAnswer, canRevoke, signInNeeded } = request;
  const me = useMe()?.principal;
  const open = useOpenDialog();
  const [buttons, isStill] = useIsStill<HTMLDivElement>();
  const subject = subjectOf(request);
  const approve = useChange(Approve, ({ approveRequest }) => {
    const result = approveRequest.state === 'Active' ? 'They now have access.' : 'It needs another approver too.';
    announce(`Approved ${subject}. ${result}`, approveRequest.warnings);
  });

  const named = (verb: string) => ({ 'aria-label': `${verb} ${subject}`, children: verb });
  const ender = (verb: Ending) => (
    <Button
      {...named(verb)}
      onClick={() => open((close) => <EndDialog request={request} verb={verb} onClose={close} />)}
    />
  );
  const approver = () => {
    if (!canAnswer) return <Refused {...named('Approve')} why={whyNoAnswer(request, me)} />;
    if (signInNeeded) return <Refused {...named('Approve')} why={sentence(signInNeeded.why)} />;
    return (
      <Button
        {...named('Approve')}
        tone="primary"
        disabled={!isStill || approve.isSuccess}
        busy={approve.isPending}
        onClick={() => approve.mutate({ id })}
      />
    );
  };
  const isOwnAndPending = request.requester === me && state === 'Pending';

  return (
    <>
      {canAnswer && signInNeeded ? (
        <SignInAgain needed={signInNeeded} step="approve" />
      ) : (
        <ErrorNotice error={approve.error} />
      )}
      <div className="card-actions" ref={buttons}>
        {state === 'Pending' && approver()}
        {canAnswer && ender('Deny')}
        {!canAnswer && canRevoke && ender(isOwnAndPending ? 'Withdraw' : 'Revoke')}
        {state === 'Active' && !canRevoke && (
          <Refused {...named('Revoke')} why="You may see this grant, but may not end it." />
        )}
        {request.canExtend && (
          <Button
            {...named('Extend')}
            onClick={() => open((close) => <ExtendDialog grant={request} onClose={close} />)}
          />
        )}
        <ChangesLink request={request} className="button" />
      </div>
    </>
  );
}
