// Following one run of Helm. The job goes on by itself if the dialog is closed.

import { useEffect } from 'react';
import { useRefetchWhenAnnounced } from '../../api/announced';
import { refresh, useGraph } from '../../api/cache';
import { describeError } from '../../api/errors';
import { graphql } from '../../gql';
import { spaced } from '../../lib/text';
import { Button } from '../../ui/Button';
import { Dialog } from '../../ui/Dialog';
import { Notice, usable } from '../../ui/states';
import { confirmDiscard } from '../../ui/useUnsavedWork';
import { hasFailed, isUnderWay } from './jobs';

const Progress = graphql(`
  query HelmJob($id: String!) {
    helmJob(id: $id) {
      state
      error
    }
  }
`);

const Steps = graphql(`
  subscription HelmJobSteps($id: String!) {
    helmJob(id: $id) {
      state
    }
  }
`);

interface Props {
  id: string;
  title: string;
  /** The form that started it holds work, which is needed again if the job fails. */
  hasTypedWork?: boolean;
  onClose: (hasSucceeded: boolean) => void;
  /** Goes back to the form, with what was typed into it. */
  onBack: () => void;
}

export function JobDialog({ id, title, hasTypedWork = false, onClose, onBack }: Props) {
  const query = useGraph(Progress, { id });
  const job = usable(query)?.helmJob;
  useRefetchWhenAnnounced(query, Steps, job && isUnderWay(job) ? { id } : null);
  const isOver = job !== undefined && !isUnderWay(job);
  useEffect(() => {
    if (isOver) void refresh();
  }, [isOver]);

  const hasSucceeded = job?.state === 'SUCCEEDED';
  const isFailure = job !== undefined && hasFailed(job);
  const holdsWork = isFailure && hasTypedWork;
  const close = () => {
    if (!holdsWork || confirmDiscard()) onClose(hasSucceeded);
  };
  return (
    <Dialog title={title} holdsWork={holdsWork} onClose={() => onClose(hasSucceeded)}>
      <div role="status">
        {isOver && (
          <Notice tone={hasSucceeded ? 'good' : 'bad'}>
            <strong>{spaced(job.state)}</strong>
            <p>{job.error}</p>
          </Notice>
        )}
        {!isOver && query.error && (
          <Notice tone="warn">The job may be going on, but it cannot be followed: {describeError(query.error)}</Notice>
        )}
        {!isOver && !query.error && (
          <p className="row">
            <span className="spinner" />
            {spaced(job?.state ?? 'QUEUED')}. It goes on if you close this
            {hasTypedWork && ', but what you typed is not kept for another try'}.
          </p>
        )}
      </div>
      <div className="row end">
        {isFailure && <Button onClick={onBack}>Back</Button>}
        <Button tone={hasSucceeded ? 'primary' : undefined} onClick={close}>
          {hasSucceeded ? 'Done' : 'Close'}
        </Button>
      </div>
    </Dialog>
  );
}
