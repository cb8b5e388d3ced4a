// Approving, rejecting and cancelling a run.

import { useState } from 'react';
import { toast } from 'sonner';
import { useChange } from '../../api/cache';
import { describeError } from '../../api/errors';
import { useMe } from '../../api/session';
import { graphql } from '../../gql';
import type { PlaybookRunQuery } from '../../gql/graphql';
import { labelList, shortName } from '../../lib/text';
import { Chips } from '../../ui/Badge';
import { Guarded } from '../../ui/Button';
import { FormDialog, type useDialog } from '../../ui/Dialog';
import { TextArea } from '../../ui/fields';
import { Facts } from '../../ui/Page';

const Approve = graphql(`
  mutation ApproveRun($id: String!) {
    approveRun(id: $id) {
      id
    }
  }
`);

const Reject = graphql(`
  mutation RejectRun($id: String!, $reason: String!) {
    rejectRun(id: $id, reason: $reason) {
      id
    }
  }
`);

const Cancel = graphql(`
  mutation CancelRun($id: String!) {
    cancelRun(id: $id) {
      id
    }
  }
`);

export type Run = PlaybookRunQuery['playbookRun'];

interface DialogProps {
  run: Run;
  onClose: () => void;
}

const nameOf = ({ playbook, startedBy }: Run) => `the run of ${shortName(playbook)} by ${startedBy}`;

function RunFacts({ run }: { run: Run }) {
  const parameters = labelList(run.parameters);
  return <Facts of={{ Target: run.target, Parameters: parameters.length > 0 && <Chips items={parameters} /> }} />;
}

function RejectDialog({ run, onClose }: DialogProps) {
  const [reason, setReason] = useState('');
  const reject = useChange(Reject, () => {
    toast(`Rejected ${nameOf(run)}`);
    onClose();
  });
  return (
    <FormDialog
      title={`Reject ${nameOf(run)}`}
      verb="Reject"
      danger
      progress={reject}
      onSubmit={() => reject.mutate({ id: run.id, reason: reason.trim() })}
      onClose={onClose}
    >
      <RunFacts run={run} />
      <TextArea label="Reason" hint="It is shown on the run’s page." value={reason} onChange={setReason} />
    </FormDialog>
  );
}

function CancelDialog({ run, onClose }: DialogProps) {
  const cancel = useChange(Cancel, onClose);
  return (
    <FormDialog
      title={`Cancel ${nameOf(run)}`}
      verb="Cancel the run"
      danger
      progress={cancel}
      onSubmit={() => cancel.mutate({ id: run.id })}
      onClose={onClose}
    >
      <RunFacts run={run} />
      <p>No further step begins. One that is changing a cluster finishes first, and nothing is undone.</p>
    </FormDialog>
  );
}

/** The page holds the dialogs, so that what is typed into one stays when someone else ends the run. */
export function RunControls({ run, open }: { run: Run; open: ReturnType<typeof useDialog>[1] }) {
  const me = useMe()?.principal;
  const approve = useChange(Approve, () => toast(`Approved ${nameOf(run)}`));
  const onError = (error: Error) => toast.error(`Could not approve ${nameOf(run)}: ${describeError(error)}`);
  const mayAnswer = {
    allowed: run.canApprove,
    reason:
      me === run.startedBy || me === run.actingFor
        ? 'You started this run, so someone else must answer it.'
        : 'Answering this run takes playbook:approve on its playbook and its target, and a starter who may still run it.',
  };
  const mayCancel = {
    allowed: run.canCancel,
    reason: 'Cancelling another’s run takes playbook:cancel on its playbook and its target.',
  };
  return (
    <>
      {run.state === 'Waiting' && (
        <>
          <Guarded
            decision={mayAnswer}
            tone="primary"
            busy={approve.isPending || approve.isSuccess}
            onClick={() => approve.mutate({ id: run.id }, { onError })}
          >
            Approve
          </Guarded>
          <Guarded decision={mayAnswer} onClick={() => open((close) => <RejectDialog run={run} onClose={close} />)}>
            Reject
          </Guarded>
        </>
      )}
      {!run.cancelledBy && (
        <Guarded decision={mayCancel} onClick={() => open((close) => <CancelDialog run={run} onClose={close} />)}>
          Cancel run
        </Guarded>
      )}
    </>
  );
}
