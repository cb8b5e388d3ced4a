// What is known of a recording without reading it, for the list, the search and its own page.

import { graphql } from '../../../gql';
import type { RecordingFactsFragment } from '../../../gql/graphql';
import { sentence } from '../../../lib/text';
import { Badge, type Tone } from '../../../ui/Badge';
import type { Column } from '../../../ui/Table';
import { placeOf } from '../record';

graphql(`
  fragment RecordingFacts on Recording {
    id
    requestId
    principal
    cluster
    namespace
    pod
    container
    kind
    command
    terminal
    accessRequest
    startedAt
    endedAt
    state
    exitStatus
    endReason
    transfers {
      channel
      bytes
      sha256
    }
  }
`);

export type Recording = RecordingFactsFragment;

export const podOf = ({ cluster, namespace, pod }: Recording) => placeOf({ cluster, namespace, name: pod });

const TONES: Record<string, Tone | undefined> = { live: 'info', complete: 'good', interrupted: 'warn', altered: 'bad' };

export const RecordingState = ({ state }: { state: string }) => <Badge tone={TONES[state]}>{sentence(state)}</Badge>;

/** Who had the shell and where, for any row that is about a recording. */
export const WHO_AND_WHERE: Column<{ recording: Recording }>[] = [
  { name: 'Principal', width: '19%', text: ({ recording }) => recording.principal },
  {
    name: 'Where',
    width: '25%',
    text: ({ recording }) => `${podOf(recording)} ${recording.container}`,
    cell: ({ recording }) => (
      <>
        {podOf(recording)}
        <small>{recording.container}</small>
      </>
    ),
  },
];
