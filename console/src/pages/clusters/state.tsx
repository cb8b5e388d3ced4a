import type { ClusterState } from '../../gql/graphql';
import { spaced } from '../../lib/text';
import { Badge, type Tone } from '../../ui/Badge';

/** A cluster's health changes without a revision, so these pages ask again. */
export const WATCHFUL = { refetchInterval: 5_000 };

const TONES: Record<ClusterState, Tone> = {
  InSync: 'good',
  Syncing: 'info',
  NeedsClusterAdmin: 'warn',
  Unreachable: 'bad',
};

export const StateBadge = ({ state }: { state: ClusterState }) => <Badge tone={TONES[state]}>{spaced(state)}</Badge>;
