// The pages on which an object is created or edited.

import { useAddress } from '../../lib/hooks';
import { shortName } from '../../lib/text';
import { Page } from '../../ui/Page';
import { Loaded } from '../../ui/states';
import { useObject, versionOf, type Address } from './data';
import { firstDraft } from './draft';
import { useGrantablePlaces } from './grantable';
import { kindHref, objectHref, referenceOf, type Kind } from './kinds';
import { MadeByNotice } from './made';
import { useDraft } from './useDraft';
import { Workbench } from './Workbench';

export function NewObject({ kind }: { kind: Kind }) {
  const [{ deny, name }] = useAddress();
  const href = kindHref(kind.kind);
  const places = useGrantablePlaces(kind.kind === 'RoleBinding').data;
  const scope = places?.length === 1 ? places[0]?.scope : undefined;
  const draft = useDraft(null, firstDraft(kind, { name, deny: Boolean(deny), scope }));
  return (
    <Page title={deny ? 'New deny' : `New ${kind.kind}`} lead={kind.about} back={{ href, label: kind.title }}>
      <Workbench kind={kind} draft={draft} cancelHref={href} />
    </Page>
  );
}

export function EditObject({ kind, address }: { kind: Kind; address: Address }) {
  const href = objectHref(kind.kind, referenceOf(address));
  const source = useObject(address);
  const draft = useDraft(versionOf(source));
  // Typed work stays on the screen, whatever becomes of the object.
  const shown = draft.isDirty ? { data: source.data ?? null, error: null } : source;
  return (
    <Page title={`Edit ${shortName(referenceOf(address))}`} lead={kind.about} back={{ href, label: address.name }}>
      <Loaded from={shown}>
        {(object) =>
          object?.madeBy && !draft.isDirty ? (
            <MadeByNotice madeBy={object.madeBy} />
          ) : (
            <Workbench kind={kind} draft={draft} cancelHref={href} />
          )
        }
      </Loaded>
    </Page>
  );
}
