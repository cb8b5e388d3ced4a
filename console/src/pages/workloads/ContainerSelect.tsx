// Choosing one of a pod's containers.

import type { PodRowFragment } from '../../gql/graphql';
import { Select, type Option } from '../../ui/fields';

interface Props {
  pod: PodRowFragment;
  value: string;
  onChange: (container: string) => void;
}

/** Offers every container, of whichever kind. It is left out where there is no choice. */
export function ContainerSelect({ pod, value, onChange }: Props) {
  const options = [
    ...pod.containers,
    ...pod.initContainers.map((name): Option => [name, `${name} (init)`]),
    ...pod.ephemeralContainers.map((name): Option => [name, `${name} (ephemeral)`]),
  ];
  if (options.length === 1 && options[0] === value) return null;
  const hint = pod.status.startsWith('Init:') && 'The pod has not got past its init containers.';
  return (
    <div className="fields compact">
      <Select label="Container" hint={hint} options={options} value={value} onChange={onChange} />
    </div>
  );
}
