// Following one run, step by step.

import { Ban, Circle, CircleCheck, CircleX, Unplug } from 'lucide-react';
import { useChange } from '../../api/cache';
import { useStream } from '../../api/live';
import { graphql } from '../../gql';
import type { FollowRunSubscription } from '../../gql/graphql';
import { labelList, shortName } from '../../lib/text';
import { Chips } from '../../ui/Badge';
import { Button } from '../../ui/Button';
import { Facts, Page, Section } from '../../ui/Page';
import { ErrorNotice, Loaded, Notice } from '../../ui/states';
import { When } from '../../ui/Time';
import { RunBadge, TONES } from './runs';

const Follow = graphql(`
  subscription FollowRun($id: String!) {
    playbookRun(id: $id) {
      playbook
      parameters
      target
      startedBy
      actingFor
      startedAt
      approvedBy
      state
      error
      finishedAt
      canApprove
      canCancel
      steps {
        name
        state
        message
      }
    }
  }
`);

const Approve = graphql(`
  mutation ApproveRun($id: String!) {
    approveRun(id: $id) {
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

type Run = FollowRunSubscription['playbookRun'];

const MARKS = {
  Waiting: <Circle />,
  Running: <span className="spinner" />,
  Succeeded: <CircleCheck />,
  Failed: <CircleX />,
  Cancelled: <Ban />,
  Interrupted: <Unplug />,
};

function Steps({ run }: { run: Run }) {
  return (
    <ol className="card steps" aria-live="polite">
      {run.steps.map(({ name, state, message }) => (
        <li key={name} className={state === 'Waiting' ? 'plain' : TONES[state]}>
          {MARKS[state]}
          <strong>{name}</strong>
          <span>{state === 'Waiting' && run.finishedAt ? 'Not run' : state}</span>
          {message && <p className="muted">{message}</p>}
        </li>
      ))}
    </ol>
  );
}

export function RunPage({ id }: { id: string }) {
  const {
    state: run,
    error,
    restart,
  } = useStream(Follow, { id }, undefined as Run | undefined, (last, items) => items.at(-1)?.playbookRun ?? last);
  const approve = useChange(Approve);
  const cancel = useChange(Cancel);
  const controls = run && !error && !run.finishedAt && (
    <>
      {run.canApprove && run.state === 'Waiting' && (
        <Button tone="primary" busy={approve.isPending} onClick={() => approve.mutate({ id })}>
          Approve
        </Button>
      )}
      {run.canCancel && (
        <Button busy={cancel.isPending} onClick={() => cancel.mutate({ id })}>
          Cancel run
        </Button>
      )}
    </>
  );
  return (
    <Page
      title={run ? shortName(run.playbook) : 'Run'}
      lead={`Run ${id}`}
      back={{ href: '/automation/runs', label: 'Runs' }}
      badge={run && <RunBadge run={run} />}
      actions={controls}
    >
      <ErrorNotice error={approve.error ?? cancel.error} />
      <Loaded from={{ data: run, error, refetch: restart }}>
        {(shown) => (
          <>
            {shown.error && <Notice tone={shown.state === 'Cancelled' ? 'info' : 'bad'}>{shown.error}</Notice>}
            <div className="card">
              <Facts
                of={{
                  'Started by': shown.startedBy,
                  'On behalf of': shown.actingFor,
                  Target: shown.target,
                  Parameters: labelList(shown.parameters).length > 0 && <Chips items={labelList(shown.parameters)} />,
                  'Approved by': shown.approvedBy,
                  Started: <When at={shown.startedAt} />,
                  Finished: shown.finishedAt && <When at={shown.finishedAt} />,
                }}
              />
            </div>
            <Section title="Steps">
              <Steps run={shown} />
            </Section>
          </>
        )}
      </Loaded>
    </Page>
  );
}
