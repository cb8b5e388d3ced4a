import { Select } from '../../ui/fields';

interface Props {
  /** What choosing no binding does here. */
  without: string;
  /** Null leaves it as it is. */
  value: boolean | null;
  onChange: (administer: boolean | null) => void;
}

/** Whether a cluster is to have the binding by which Keelward administers it. */
export function AdministeringSelect({ without, value, onChange }: Props) {
  return (
    <Select
      label="Administering through Keelward"
      hint="With that binding, admins need no other kubeconfig."
      options={[
        ['', 'Leave it as it is'],
        ['true', 'Bind a group of Keelward’s to cluster-admin'],
        ['false', without],
      ]}
      value={value === null ? '' : String(value)}
      onChange={(choice) => onChange(choice === '' ? null : choice === 'true')}
    />
  );
}
