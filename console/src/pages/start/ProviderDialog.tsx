// Connecting the provider through which people sign in.

import { useMe } from '../../api/session';
import { words } from '../../lib/text';
import { Command } from '../../ui/Code';
import { FormDialog } from '../../ui/Dialog';
import { Input, Select, TextArea } from '../../ui/fields';
import { manifest, useSave } from './save';
import { useDraft } from './useDraft';
import { MAPPING_WARNING, OTHER_VENDOR, VENDORS } from './vendors';

export function ProviderDialog({ onClose }: { onClose: () => void }) {
  const me = useMe();
  const save = useSave(onClose);
  const { values, bind } = useDraft({
    vendor: OTHER_VENDOR.label,
    name: '',
    issuer: '',
    clientId: '',
    clientSecret: '',
    domains: '',
    adminGroup: '',
    caBundle: '',
  });
  const vendor = VENDORS.find(({ label }) => label === values.vendor) ?? OTHER_VENDOR;
  const name = values.name || vendor.name;
  const emailDomains = words(values.domains);
  const hasTooManyDomains = vendor.takesOneDomain === true && emailDomains.length > 1;

  const submit = () => {
    const { issuer, clientId, clientSecret, adminGroup, caBundle } = values;
    const spec = {
      issuer,
      caBundle: caBundle || undefined,
      signIn: { clientId, clientSecret: clientSecret || undefined, emailDomains, ...vendor.signIn(emailDomains) },
      teams: vendor.groupHint && adminGroup ? [{ team: 'admins', value: adminGroup }] : undefined,
    };
    save.mutate({ what: `Saved the provider ${name}`, create: [manifest('IdentityProvider', name, spec)] });
  };
  return (
    <FormDialog
      wide
      title="Connect an identity provider"
      verb="Save"
      disabled={hasTooManyDomains}
      progress={save}
      onSubmit={submit}
      onClose={onClose}
    >
      <Select label="Provider" options={VENDORS.map(({ label }) => label)} {...bind('vendor')} />
      <p className="muted">{vendor.instructions} Give it this redirect URI:</p>
      {me && <Command>{`${me.serverUrl}/auth/callback`}</Command>}
      <div className="fields">
        <Input label="Name" hint="It is shown on the sign-in page." placeholder={vendor.name} {...bind('name')} />
        <Input
          label="Issuer"
          hint="Exactly as the provider writes it."
          required
          placeholder={vendor.issuerExample}
          {...bind('issuer')}
        />
      </div>
      <div className="fields">
        <Input label="Client ID" required {...bind('clientId')} />
        <Input
          label="Client secret"
          hint="The server keeps it sealed."
          type="password"
          autoComplete="new-password"
          {...bind('clientSecret')}
        />
      </div>
      <Input
        label="E-mail domains"
        hint={
          vendor.takesOneDomain
            ? 'The one domain of your organisation’s accounts.'
            : 'Only addresses in these may sign in.'
        }
        required
        placeholder="acme.example"
        pattern="[^@*]+"
        title="Write each domain alone, such as acme.example."
        aria-invalid={hasTooManyDomains}
        {...bind('domains')}
      />
      {vendor.groupHint && (
        <Input
          label="Group of Keelward’s admins"
          hint={`Optional. Its members may do everything, in every cluster. ${vendor.groupHint} ${MAPPING_WARNING}`}
          {...bind('adminGroup')}
        />
      )}
      <details>
        <summary>The provider has a private CA</summary>
        <TextArea label="Its certificate, as PEM" className="mono" spellCheck={false} {...bind('caBundle')} />
      </details>
    </FormDialog>
  );
}
