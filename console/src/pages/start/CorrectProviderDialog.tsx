// Mending a provider through which nobody has been able to sign in.

import { words } from '../../lib/text';
import { FormDialog } from '../../ui/Dialog';
import { Input } from '../../ui/fields';
import { useSave, type ProviderSpec } from './save';
import { useDraft } from './useDraft';

interface Props {
  provider: { name: string; json: unknown };
  onClose: () => void;
}

export function CorrectProviderDialog({ provider: { name, json }, onClose }: Props) {
  const { spec: opened } = json as { spec: ProviderSpec };
  const before = {
    issuer: opened.issuer,
    clientId: opened.signIn.clientId,
    clientSecret: '',
    domains: opened.signIn.emailDomains.join(', '),
  };
  const { values, bind } = useDraft(before);
  const save = useSave(onClose);
  const needsSecret = opened.signIn.clientSecret !== undefined && values.issuer !== before.issuer;
  // A field that was not touched keeps whatever someone else has put there meanwhile.
  const edit = (current: ProviderSpec) => {
    const spec = structuredClone(current);
    if (values.issuer !== before.issuer) spec.issuer = values.issuer;
    if (values.clientId !== before.clientId) spec.signIn.clientId = values.clientId;
    if (values.clientSecret) spec.signIn.clientSecret = values.clientSecret;
    if (values.domains !== before.domains) spec.signIn.emailDomains = words(values.domains);
    return spec;
  };
  return (
    <FormDialog
      title={`Correct the provider ${name}`}
      verb="Save"
      progress={save}
      onSubmit={() => save.mutate({ what: `Saved the provider ${name}`, create: [], editProvider: { name, edit } })}
      onClose={onClose}
    >
      <Input label="Issuer" required {...bind('issuer')} />
      <Input label="Client ID" required {...bind('clientId')} />
      <Input
        label="Client secret"
        hint={
          needsSecret
            ? 'The stored one is sent only to the issuer that it was given for, so give it again.'
            : 'Leave it empty to keep the one that is stored.'
        }
        required={needsSecret}
        type="password"
        autoComplete="new-password"
        {...bind('clientSecret')}
      />
      <Input
        label="E-mail domains"
        required
        pattern="[^@*]+"
        title="Write each domain alone, such as acme.example."
        {...bind('domains')}
      />
    </FormDialog>
  );
}
