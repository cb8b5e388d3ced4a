// Choosing a cluster and a namespace. The choice lives in the address.

import { Server } from 'lucide-react';
import type { ReactNode } from 'react';
import { useClusterNames, useNamespaces } from '../api/places';
import { useAddress } from '../lib/hooks';
import { Select } from './fields';
import { Empty, Loaded } from './states';

export interface Chosen {
  cluster: string;
  /** Null for every namespace that the caller may see. */
  namespace: string | null;
}

export function PlacePicker({ children }: { children: (place: Chosen) => ReactNode }) {
  const [address, update] = useAddress();
  const { query, names } = useClusterNames();
  const cluster = address.cluster ?? names[0];
  const namespaces = useNamespaces(cluster).data ?? [];
  const namespace = address.namespace ?? null;
  return (
    <Loaded from={query}>
      {() =>
        cluster ? (
          <>
            <div className="fields compact">
              <Select
                label="Cluster"
                options={names}
                value={cluster}
                onChange={(value) => update({ cluster: value, namespace: '' })}
              />
              <Select
                label="Namespace"
                options={[['', 'All that I can see'], ...namespaces]}
                value={namespace ?? ''}
                onChange={(value) => update({ cluster, namespace: value })}
              />
            </div>
            {children({ cluster, namespace })}
          </>
        ) : (
          <Empty icon={Server} title="No cluster that you may see">
            An admin adds clusters, and gives rights in them.
          </Empty>
        )
      }
    </Loaded>
  );
}
