// The dialogs of the history: what one revision changed, undoing it, and restoring the whole policy to it.

import { useState } from 'react';
import { useChange, useGraph } from '../../api/cache';
import { graphql } from '../../gql';
import type { RehearsedFragment, RevertedFragment } from '../../gql/graphql';
import { Button } from '../../ui/Button';
import { Dialog, FormDialog } from '../../ui/Dialog';
import { Many } from '../../ui/Many';
import { Empty, Loaded, Notice } from '../../ui/states';
import { announce } from './Enforcement';
import { Diff } from './Impact';
import { ChangeTitle, Review } from './Review';

graphql(`
  fragment Reverted on Applied {
    revision
    leftAsIs
    changes {
      object
    }
    notInForce {
      object
      reason
    }
  }
`);

const Changes = graphql(`
  query RevisionChanges($revision: Int!) {
    revisionChanges(revision: $revision) {
      verb
      object
      diff
    }
  }
`);

const RehearseRestore = graphql(`
  mutation RehearseRollback($revision: Int!) {
    outcome: rollbackPolicy(revision: $revision, dryRun: true) {
      revision
      leftAsIs
      ...Rehearsed
    }
  }
`);

const Restore = graphql(`
  mutation RollBackPolicy($revision: Int!, $previewed: Int) {
    outcome: rollbackPolicy(revision: $revision, ifUnchangedSince: $previewed) {
      ...Reverted
    }
  }
`);

const RehearseUndo = graphql(`
  mutation RehearseUndo($revision: Int!) {
    outcome: undoRevision(revision: $revision, dryRun: true) {
      revision
      leftAsIs
      ...Rehearsed
    }
  }
`);

const Undo = graphql(`
  mutation UndoRevision($revision: Int!) {
    outcome: undoRevision(revision: $revision) {
      ...Reverted
    }
  }
`);

const WAYS_BACK = {
  Restore: {
    rehearse: RehearseRestore,
    commit: Restore,
    about: 'The written policy becomes what it was then, so every later change is undone. Locks and grants stay.',
    whole: 'Restored',
    partial: 'Partly restored',
  },
  Undo: {
    rehearse: RehearseUndo,
    commit: Undo,
    about: 'The objects that it changed become what they were before it. All other changes stay.',
    whole: 'Undid',
    partial: 'Partly undid',
  },
};

type Verb = keyof typeof WAYS_BACK;

interface Props {
  revision: number;
  onClose: () => void;
}

function announceOutcome(verb: Verb, revision: number, outcome: RevertedFragment) {
  const { whole, partial } = WAYS_BACK[verb];
  const warnings = outcome.leftAsIs.map((object) => `${object} is not as it was then`);
  const done = `${warnings.length > 0 ? partial : whole} revision ${revision}`;
  announce(outcome.changes.length > 0 ? done : 'Nothing was changed', { ...outcome, warnings });
}

function Shortfall({ rehearsed }: { rehearsed: RehearsedFragment & { leftAsIs: string[] } }) {
  if (rehearsed.leftAsIs.length === 0) return null;
  return (
    <Notice tone="bad">
      {rehearsed.changes.length > 0 ? 'Only a part can be brought back.' : 'Nothing can be brought back.'} These would
      not be as they were then: {rehearsed.leftAsIs.join(', ')}.
    </Notice>
  );
}

/** Restores the policy to a revision, or undoes that one alone, after a dry run. */
export function RevertDialog({ verb, revision, onClose }: Props & { verb: Verb }) {
  const { rehearse, commit, about } = WAYS_BACK[verb];
  const rehearsal = useGraph(rehearse, { revision }, { gcTime: 0 });
  const rehearsed = rehearsal.error ? undefined : rehearsal.data?.outcome;
  // The preview follows the policy, so a colleague's change could join it just before the button is pressed.
  const preview = rehearsed && JSON.stringify([rehearsed.changes, rehearsed.impact?.objects]);
  const [accepted, setAccepted] = useState<string>();
  if (preview && !accepted) setAccepted(preview);
  const hasChanged = preview !== undefined && accepted !== undefined && preview !== accepted;
  // A restore must take back nothing that its preview did not list. An undo is refused any later change by itself.
  const variables = { revision, previewed: rehearsed?.revision };
  const revert = useChange(commit, ({ outcome }) => {
    announceOutcome(verb, revision, outcome);
    onClose();
  });
  return (
    <FormDialog
      wide
      danger
      title={`${verb} revision ${revision}`}
      verb={verb}
      disabled={!rehearsed?.changes.length || hasChanged}
      progress={revert}
      onSubmit={() => revert.mutate(variables)}
      onClose={onClose}
    >
      <p className="muted">{about}</p>
      {hasChanged && (
        <Notice tone="warn">
          The policy has changed since you opened this, and so has the preview.{' '}
          <Button onClick={() => setAccepted(preview)}>Go on with this preview</Button>
        </Notice>
      )}
      {rehearsed && <Shortfall rehearsed={rehearsed} />}
      <Review rehearsed={rehearsed} error={rehearsal.error} retry={rehearsal.refetch} />
    </FormDialog>
  );
}

/** What one revision changed, with the way to undo it. */
export function RevisionDialog({ revision, onClose }: Props) {
  const [isUndoing, setUndoing] = useState(false);
  const changes = useGraph(Changes, { revision });
  if (isUndoing) return <RevertDialog verb="Undo" revision={revision} onClose={onClose} />;
  return (
    <Dialog wide title={`Changes of revision ${revision}`} onClose={onClose}>
      <div className="stack">
        <Loaded from={changes}>
          {({ revisionChanges }) =>
            revisionChanges.length === 0 ? (
              <Empty title="It changed no object of the written policy" />
            ) : (
              <Many items={revisionChanges} className="card stack">
                {({ verb, object, diff }) => (
                  <li key={object} className="stack">
                    <ChangeTitle verb={verb} object={object} />
                    {typeof diff === 'string' ? <Diff text={diff} /> : <p className="muted">You may not read it.</p>}
                  </li>
                )}
              </Many>
            )
          }
        </Loaded>
        <div className="row end">
          <Button onClick={() => setUndoing(true)}>Undo this revision…</Button>
        </div>
      </div>
    </Dialog>
  );
}
