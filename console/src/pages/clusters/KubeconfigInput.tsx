import { toast } from 'sonner';
import { FileInput, TextArea } from '../../ui/fields';

export function KubeconfigInput({ value, onChange }: { value: string; onChange: (text: string) => void }) {
  const read = (file: File | undefined) => {
    file?.text().then(onChange, () => toast.error(`${file.name} cannot be read`));
  };
  return (
    <>
      <TextArea
        label="A cluster admin’s kubeconfig"
        hint="It goes to the server once pasted, and is not kept. Credentials must be inline, as kubectl config view --flatten prints them."
        className="mono"
        rows={6}
        required
        autoComplete="off"
        // A spelling service could send the text elsewhere.
        spellCheck={false}
        value={value}
        onChange={onChange}
      />
      <FileInput label="Or read it from a file" onChange={read} />
    </>
  );
}
