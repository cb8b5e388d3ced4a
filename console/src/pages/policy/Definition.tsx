// The half of the editor in which an object is written, in a form or as YAML.

import { useMemo, useState } from 'react';
import { toast } from 'sonner';
import { Button } from '../../ui/Button';
import { Yaml } from '../../ui/Code';
import type { EditorProps } from '../../ui/Editor';
import { Section } from '../../ui/Page';
import { readDraft } from './draft';
import { FormContext } from './formFields';
import { FORMS } from './forms';
import type { Kind } from './kinds';
import { EverywhereNotice } from './reach';
import type { Draft } from './useDraft';

const NO_FORM = 'The form can show only one object, in valid YAML without aliases.';

export function Definition({ kind, draft, problems }: { kind: Kind; draft: Draft; problems: EditorProps['problems'] }) {
  const { text, setText, base } = draft;
  const Form = FORMS[kind.kind];
  const [wantsForm, setWantsForm] = useState(true);
  const read = useMemo(() => readDraft(text), [text]);
  const showsForm = Form && read && wantsForm;
  const switcher = Form && (
    <>
      <Button
        tone="quiet"
        aria-pressed={Boolean(showsForm)}
        aria-disabled={read ? undefined : true}
        title={read ? undefined : NO_FORM}
        onClick={() => (read ? setWantsForm(true) : toast(NO_FORM))}
      >
        Form
      </Button>
      <Button tone="quiet" aria-pressed={!showsForm} onClick={() => setWantsForm(false)}>
        YAML
      </Button>
    </>
  );
  const onYamlChange = (typed: string) => {
    // Otherwise the form would take the editor's place as soon as the text became fit for it.
    setWantsForm(false);
    setText(typed);
  };
  return (
    <Section title="Definition" actions={switcher}>
      {showsForm ? (
        <FormContext value={{ text, read, onChange: setText, isNew: base === null }}>
          <div className="card stack">
            <Form />
          </div>
        </FormContext>
      ) : (
        <>
          <Yaml label="Definition in YAML" value={text} onChange={onYamlChange} problems={problems} />
          {read && <EverywhereNotice read={read} />}
        </>
      )}
    </Section>
  );
}
