// Writing an object. It is saved by the same `apply` as a file, and only after a dry run of that very text.

import { useMemo } from 'react';
import { Link, useLocation } from 'wouter';
import { useChange, useGraph } from '../../api/cache';
import { ApiError, hasCode } from '../../api/client';
import { graphql } from '../../gql';
import type { RehearsedFragment } from '../../gql/graphql';
import { useSettled } from '../../lib/hooks';
import { Button } from '../../ui/Button';
import { Section } from '../../ui/Page';
import { Empty, ErrorNotice, Notice } from '../../ui/states';
import { useUnsavedWork } from '../../ui/useUnsavedWork';
import { Conflict } from './Conflict';
import { useRefreshOnConflict } from './data';
import { Definition } from './Definition';
import { announce } from './Enforcement';
import { keysIn } from './keys';
import { objectHref, type Kind } from './kinds';
import { Review } from './Review';
import type { Draft } from './useDraft';

const Rehearse = graphql(`
  mutation Rehearse($text: String!, $remove: [String!]!) {
    apply(sources: [{ name: "console", text: $text }], remove: $remove, dryRun: true) {
      revision
      ...Rehearsed
    }
  }
`);

const Apply = graphql(`
  mutation Apply($text: String!, $remove: [String!]!, $since: Int!) {
    apply(sources: [{ name: "console", text: $text }], remove: $remove, ifUnchangedSince: $since) {
      revision
      notInForce {
        object
        reason
      }
      changes {
        verb
        object
      }
    }
  }
`);

const TYPING_MS = 500;

/** The stored objects that the text would overwrite, other than the one that is being edited. */
function overwritten(rehearsed: RehearsedFragment | undefined, written: string[] | null, edited: string | undefined) {
  const updated = rehearsed?.changes.filter(({ verb }) => verb === 'update').map(({ object }) => object) ?? [];
  // What a Template makes is updated with it, and is not named in the text.
  return updated.filter((key) => key !== edited && (written === null || written.includes(key)));
}

function DraftConflict({ draft, refusal, onSettled }: { draft: Draft; refusal: Error | null; onSettled: () => void }) {
  const settle = (choice: () => void) => {
    choice();
    onSettled();
  };
  return (
    <Conflict base={draft.base} latest={draft.latest} refusal={refusal}>
      <p>
        {draft.latest
          ? 'Your text is kept. Saving it replaces the stored version, so first copy into it whatever should stay.'
          : 'Your text is kept. Saving it creates the object again.'}
      </p>
      <div className="row">
        <Button onClick={() => settle(draft.rebase)}>Go on with my text</Button>
        <Button onClick={() => settle(draft.discard)}>Discard my text</Button>
      </div>
    </Conflict>
  );
}

export function Workbench({ kind, draft, cancelHref }: { kind: Kind; draft: Draft; cancelHref: string }) {
  const [, navigate] = useLocation();
  const { text, base, latest, isDirty } = draft;
  useUnsavedWork(isDirty);

  const settled = useSettled(isDirty ? text : null, TYPING_MS);
  const written = useMemo(() => (settled === null ? null : keysIn(settled)), [settled]);
  // Under a new name, the text would otherwise leave the old object in force beside it.
  const renamed = base && latest && written && !written.includes(base.key) ? base.key : null;
  const remove = renamed ? [renamed] : [];
  const isCurrent = settled === text;
  const rehearsal = useGraph(Rehearse, isDirty && settled !== null ? { text: settled, remove } : null, { gcTime: 0 });
  const rehearsed = rehearsal.error ? undefined : rehearsal.data?.apply;
  const problems = rehearsal.error instanceof ApiError ? rehearsal.error.problems : rehearsed?.warnings;
  const taken = overwritten(rehearsed, written, base?.key);

  const save = useChange(Apply, ({ apply }) => {
    // A Template's changes include the objects that it makes and removes.
    const kept = apply.changes.filter(({ verb }) => verb !== 'delete');
    const saved = kept.find(({ object }) => object.startsWith(`${kind.kind} `)) ?? kept[0];
    const [changedKind, reference] = (saved?.object ?? written?.[0])?.split(' ') ?? [];
    announce('Saved', apply);
    navigate(changedKind && reference ? objectHref(changedKind, reference) : cancelHref);
  });
  useRefreshOnConflict(save.error);
  const refusal = base && hasCode(save.error, 'CONFLICT') ? save.error : null;
  // The page may hear of its own save before the answer to it has come.
  const isSaving = save.isPending || save.isSuccess;
  const hasConflict = refusal !== null || (base?.yaml !== latest?.yaml && !isSaving);

  const canSave = isCurrent && rehearsed && rehearsed.changes.length > 0 && taken.length === 0 && !hasConflict;
  const onSave = () => {
    // A new object has no revision of its own. Its name was free at the revision of the dry run.
    if (canSave) save.mutate({ text, remove, since: base?.revision ?? rehearsed.revision });
  };
  return (
    <div className="columns workbench">
      <Definition kind={kind} draft={draft} problems={isCurrent ? problems : undefined} />
      <Section
        title="What would change"
        actions={
          <>
            <Link className="button" href={cancelHref}>
              Cancel
            </Link>
            <Button tone="primary" disabled={!canSave} busy={save.isPending} onClick={onSave}>
              Save
            </Button>
          </>
        }
      >
        {hasConflict ? (
          <DraftConflict draft={draft} refusal={refusal} onSettled={save.reset} />
        ) : (
          <ErrorNotice error={save.error} />
        )}
        {!isSaving &&
          taken.map((key) => (
            <Notice key={key} tone="bad">
              {key} exists already, and will not be replaced from here. Choose another name, or edit it on its own page.
            </Notice>
          ))}
        {renamed && rehearsed && (
          <Notice tone="warn">
            Saving deletes {renamed}, and puts {written?.join(', ')} in its place, in one revision.
          </Notice>
        )}
        {isDirty ? (
          <Review rehearsed={rehearsed} error={rehearsal.error} retry={rehearsal.refetch} />
        ) : (
          <Empty title="Nothing yet">
            The server checks the definition as you type, and shows who would gain and lose access.
          </Empty>
        )}
      </Section>
    </div>
  );
}
