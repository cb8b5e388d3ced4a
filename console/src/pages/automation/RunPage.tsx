// Following one run, step by step.

import { Ban, Circle, CircleCheck, CircleX, Unplug } from 'lucide-react';
import { stringify } from 'yaml';
import { useRefetchWhenAnnounced } from '../../api/announced';
import { useGraph } from '../../api/cache';
import { graphql } from '../../gql';
import { labelList, shortName, showControls } from '../../lib/text';
import { Chips } from '../../ui/Badge';
import { useDialog } from '../../ui/Dialog';
import { Facts, Page, Section } from '../../ui/Page';
import { Loaded, Notice, usable } from '../../ui/states';
import { When } from '../../ui/Time';
import { RunControls, type Run } from './RunControls';
import { RunBadge, TONES } from './runs';

const Read = graphql(`
  query PlaybookRun($id: String!) {
    playbookRun(id: $id) {
      id
      playbook
      parameters
      target
      startedBy
      actingFor
      startedAt
      approvedBy
      cancelledBy
      state
      error
      finishedAt
      canApprove
      canCancel
      steps {
        name
        state
        message
        definition
      }
    }
  }
`);

const Changes = graphql(`
  subscription RunChanges($id: String!) {
    playbookRun(id: $id) {
      state
    }
  }
`);

const MARKS = {
  Waiting: <Circle />,
  Running: <span className="spinner" />,
  Succeeded: <CircleCheck />,
  Failed: <CircleX />,
  Cancelled: <Ban />,
  Interrupted: <Unplug />,
};

const aboutSteps = ({ steps }: Run) =>
  steps.some(({ definition }) => definition === null)
    ? 'Their definitions are shown only to those who may approve the run or read its playbook.'
    : 'They are as they stood when the run was started. Placeholders are filled in as each one runs.';

function Steps({ run }: { run: Run }) {
  return (
    <ol className="card steps" aria-live="polite">
      {run.steps.map(({ name, state, message, definition }) => (
        <li key={name} className={state === 'Waiting' ? 'plain' : TONES[state]}>
          {MARKS[state]}
          <strong>{name}</strong>
          <span>{state === 'Waiting' && run.finishedAt ? 'Not run' : state}</span>
          {message && <p className="muted">{message}</p>}
          {definition !== null && (
            <details open={run.state === 'Waiting'}>
              <summary>Definition</summary>
              <pre>{showControls(stringify(definition, { lineWidth: 0 }))}</pre>
            </details>
          )}
        </li>
      ))}
    </ol>
  );
}

export function RunPage({ id }: { id: string }) {
  const [dialog, open] = useDialog();
  const query = useGraph(Read, { id }, { gcTime: 0 });
  const run = usable(query)?.playbookRun;
  const isUnfinished = run !== undefined && !run.finishedAt;
  useRefetchWhenAnnounced(query, Changes, isUnfinished ? { id } : null);
  return (
    <Page
      title={run ? shortName(run.playbook) : 'Run'}
      lead={`Run ${id}`}
      back={{ href: '/automation/runs', label: 'Runs' }}
      badge={run && <RunBadge run={run} />}
      actions={isUnfinished && <RunControls run={run} open={open} />}
    >
      <Loaded from={query}>
        {({ playbookRun: shown }) => (
          <>
            {shown.error && <Notice tone={shown.state === 'Cancelled' ? 'info' : 'bad'}>{shown.error}</Notice>}
            {shown.state === 'Running' && shown.cancelledBy && (
              <Notice tone="warn">
                {shown.cancelledBy} has cancelled this run, but its current step goes on, since a change to a cluster
                cannot be stopped midway. No later step will run.
              </Notice>
            )}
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
            <Section title="Steps" lead={aboutSteps(shown)}>
              <Steps run={shown} />
            </Section>
          </>
        )}
      </Loaded>
      {dialog}
    </Page>
  );
}
