import { useGraph } from '../../api/cache';
import { readAll, useIsAllowed } from '../../api/decisions';
import { graphql } from '../../gql';
import { Input } from '../../ui/fields';

const Registered = graphql(`
  query ClustersToFilterBy {
    clusters {
      name
    }
  }
`);

interface Props {
  /** The clusters of the rows on the page. */
  seen?: string[];
  value: string;
  onChange: (value: string) => void;
}

/** Any name can be typed: the log outlives a cluster, and its reader may have no right to list them. */
export function ClusterFilter({ seen = [], value, onChange }: Props) {
  const registered = useGraph(Registered, useIsAllowed(readAll('cluster')) ? {} : null).data?.clusters ?? [];
  const names = new Set([...registered.map(({ name }) => name), ...seen.filter(Boolean)]);
  return <Input label="Cluster" placeholder="Any" suggestions={[...names].sort()} value={value} onChange={onChange} />;
}
