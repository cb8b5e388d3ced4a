// Writing an object. It is saved by the same `apply` as a file, and only after a dry run of that very text.

import { useState } from 'react';
import { Link, useLocation } from 'wouter';
import { useChange, useGraph } from '../../api/cache';
import { ApiError } from '../../api/client';
import { graphql } from '../../gql';
import { useAddress, useSettled } from '../../lib/hooks';
import { shortName } from '../../lib/text';
import { Button } from '../../ui/Button';
import { Yaml } from '../../ui/Code';
import { Page, Section } from '../../ui/Page';
import { Empty, ErrorNotice, Loaded, Notice } from '../../ui/states';
import { useObject, type Address } from './data';
import { firstDraft, readDraft } from './draft';
import { announce } from './Enforcement';
import { DraftContext, FORMS } from './forms';
import { kindHref, objectHref, referenceOf, type Kind } from './kinds';
import { MadeByNotice } from './made';
import { Review } from './Review';

const Rehearse = graphql(`
  mutation Rehearse($text: String!) {
    apply(sources: [{ name: "console", text: $text }], dryRun: true) {
      ...Rehearsed
    }
  }
`);

const Apply = graphql(`
  mutation Apply($text: String!) {
    apply(sources: [{ name: "console", text: $text }]) {
      revision
      notInForce {
        object
        reason
      }
      changes {
        object
      }
    }
  }
`);

const TYPING_MS = 500;

function Workbench({
  kind,
  initial,
  isNew,
  cancelHref,
}: {
  kind: Kind;
  initial: string;
  isNew: boolean;
  cancelHref: string;
}) {
  const [, navigate] = useLocation();
  const [start] = useState(initial);
  const [text, setText] = useState(initial);
  const Form = FORMS[kind.kind];
  const [wantsForm, setWantsForm] = useState(true);
  const read = Form ? readDraft(text) : null;
  const showsForm = Form && read && wantsForm;

  const settled = useSettled(text, TYPING_MS);
  const rehearsal = useGraph(Rehearse, settled === start ? null : { text: settled }, { gcTime: 0 });
  const isCurrent = settled === text;
  const rehearsed = rehearsal.error ? undefined : rehearsal.data?.apply;
  const problems = rehearsal.error instanceof ApiError ? rehearsal.error.problems : rehearsed?.warnings;
  const replaced = rehearsed?.changes.find(({ verb }) => verb === 'update');
  const save = useChange(Apply, ({ apply }) => {
    // A Template's changes include the objects that it makes and removes.
    const saved = apply.changes.find(({ object }) => object.startsWith(`${kind.kind} `)) ?? apply.changes[0];
    const [changedKind, reference] = saved?.object.split(' ') ?? [];
    announce('Saved', apply);
    navigate(changedKind && reference ? objectHref(changedKind, reference) : cancelHref);
  });

  const switcher = Form && (
    <>
      <Button tone="quiet" aria-pressed={Boolean(showsForm)} disabled={!read} onClick={() => setWantsForm(true)}>
        Form
      </Button>
      <Button tone="quiet" aria-pressed={!showsForm} onClick={() => setWantsForm(false)}>
        YAML
      </Button>
    </>
  );
  return (
    <div className="columns workbench">
      <Section title="Definition" actions={switcher}>
        {showsForm ? (
          <DraftContext value={{ text, read, onChange: setText, isNew }}>
            <div className="card stack">
              <Form />
            </div>
          </DraftContext>
        ) : (
          <Yaml
            label="Definition in YAML"
            value={text}
            onChange={setText}
            problems={isCurrent ? problems : undefined}
          />
        )}
      </Section>
      <Section
        title="What would change"
        actions={
          <>
            <Link className="button" href={cancelHref}>
              Cancel
            </Link>
            <Button
              tone="primary"
              disabled={!isCurrent || !rehearsed?.changes.length}
              busy={save.isPending}
              onClick={() => save.mutate({ text })}
            >
              Save
            </Button>
          </>
        }
      >
        <ErrorNotice error={save.error} />
        {initial !== start && save.isIdle && (
          <Notice tone="warn">
            Someone changed this object while you were editing. Saving replaces their version.
          </Notice>
        )}
        {isNew && replaced && <Notice tone="warn">That name is taken. Saving replaces {replaced.object}.</Notice>}
        {settled === start ? (
          <Empty title="Nothing yet">
            The server checks the definition as you type, and shows who would gain and lose access.
          </Empty>
        ) : (
          <Review rehearsed={rehearsed} error={rehearsal.error} />
        )}
      </Section>
    </div>
  );
}

export function NewObject({ kind }: { kind: Kind }) {
  const [{ deny }] = useAddress();
  const href = kindHref(kind.kind);
  return (
    <Page title={deny ? 'New deny' : `New ${kind.kind}`} lead={kind.about} back={{ href, label: kind.title }}>
      <Workbench kind={kind} initial={firstDraft(kind, Boolean(deny))} isNew cancelHref={href} />
    </Page>
  );
}

export function EditObject({ kind, address }: { kind: Kind; address: Address }) {
  const href = objectHref(kind.kind, referenceOf(address));

  return (
    <Page title={`Edit ${shortName(referenceOf(address))}`} lead={kind.about} back={{ href, label: address.name }}>
      <Loaded from={useObject(address)}>
        {({ yaml, madeBy }) =>
          madeBy ? (
            <MadeByNotice madeBy={madeBy} />
          ) : (
            <Workbench kind={kind} initial={yaml} isNew={false} cancelHref={href} />
          )
        }
      </Loaded>
    </Page>
  );
}
