import { FileInput, TextArea } from '../../ui/fields';

export function KubeconfigInput({ value, onChange }: { value: string; onChange: (text: string) => void }) {
  return (
    <>
      <TextArea
        label="A cluster admin’s kubeconfig"
        hint="It is used once and not kept. Credentials must be inline, as kubectl config view --flatten prints them."
        className="mono"
        rows={6}
        required
        autoComplete="off"
        // A spelling service could send the text elsewhere.
        spellCheck={false}
        value={value}
        onChange={onChange}
      />
      <FileInput label="Or read it from a file" onChange={(file) => void file?.text().then(onChange)} />
    </>
  );
}
