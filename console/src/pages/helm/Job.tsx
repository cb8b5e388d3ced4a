// Following one run of Helm. The job goes on by itself if the dialog is closed.

import { useEffect } from 'react';
import { refresh } from '../../api/cache';
import { useStream } from '../../api/live';
import { graphql } from '../../gql';
import type { HelmJobSubscription } from '../../gql/graphql';
import { spaced } from '../../lib/text';
import { Button } from '../../ui/Button';
import { Dialog } from '../../ui/Dialog';
import { ErrorNotice, Notice } from '../../ui/states';

const Progress = graphql(`
  subscription HelmJob($id: String!) {
    helmJob(id: $id) {
      state
      error
    }
  }
`);

interface Props {
  id: string;
  title: string;
  onClose: (hasSucceeded: boolean) => void;
  /** Goes back to the form, with what was typed into it. */
  onBack: () => void;
}

export function JobDialog({ id, title, onClose, onBack }: Props) {
  const {
    state: job,
    isOver,
    error,
  } = useStream(
    Progress,
    { id },
    null as HelmJobSubscription['helmJob'] | null,
    (last, items) => items.at(-1)?.helmJob ?? last,
  );
  useEffect(() => {
    if (isOver) void refresh();
  }, [isOver]);
  const hasSucceeded = job?.state === 'SUCCEEDED';
  const hasFailed = job?.state === 'FAILED' || job?.state === 'INTERRUPTED';
  const close = () => onClose(hasSucceeded);
  return (
    <Dialog title={title} onClose={close}>
      <div role="status">
        {hasSucceeded || hasFailed ? (
          <Notice tone={hasSucceeded ? 'good' : 'bad'}>
            <strong>{spaced(job.state)}</strong>
            <p>{job.error}</p>
          </Notice>
        ) : (
          !error && (
            <p className="row">
              <span className="spinner" />
              {spaced(job?.state ?? 'QUEUED')}. It goes on if you close this.
            </p>
          )
        )}
      </div>
      <ErrorNotice error={error} />
      <div className="row end">
        {hasFailed && <Button onClick={onBack}>Back</Button>}
        <Button tone={hasSucceeded ? 'primary' : undefined} onClick={close}>
          {hasSucceeded ? 'Done' : 'Close'}
        </Button>
      </div>
    </Dialog>
  );
}
