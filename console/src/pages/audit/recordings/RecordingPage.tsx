import { useQuery } from '@tanstack/react-query';
import { CircleStop, VideoOff } from 'lucide-react';
import { lazy, Suspense, useState } from 'react';
import { toast } from 'sonner';
import { pollEvery, useChange } from '../../../api/cache';
import { request } from '../../../api/client';
import { graphql } from '../../../gql';
import { useAddress } from '../../../lib/hooks';
import { count, showControls } from '../../../lib/text';
import { Chips } from '../../../ui/Badge';
import { Guarded } from '../../../ui/Button';
import { FormDialog, useDialog } from '../../../ui/Dialog';
import { Facts, Page, Section } from '../../../ui/Page';
import { Empty, Loaded, Loading, Notice, usable } from '../../../ui/states';
import { Table, type Column } from '../../../ui/Table';
import { FullTime } from '../../../ui/Time';
import { useMayLock } from '../Locks';
import { Duration, RequestLink } from '../record';
import { podOf, RecordingState, type Recording } from './recording';

// The rest of the audit pages need no terminal.
const Player = lazy(() => import('./Player'));

const One = graphql(`
  query Recording($id: String!) {
    recording(id: $id) {
      ...RecordingFacts
    }
  }
`);

const End = graphql(`
  mutation EndRecording($id: String!) {
    endRecording(id: $id) {
      id
    }
  }
`);

function EndDialog({ recording, onClose }: { recording: Recording; onClose: () => void }) {
  const { id, principal, pod } = recording;
  const end = useChange(End, () => {
    toast(`The shell of ${principal} in ${pod} has ended`);
    onClose();
  });
  return (
    <FormDialog
      danger
      title="End this shell"
      verb="End shell"
      progress={end}
      onSubmit={() => end.mutate({ id })}
      onClose={onClose}
    >
      <p>
        This cuts <strong>{principal}</strong> off from their shell in <strong>{podOf(recording)}</strong>.
      </p>
      <p className="muted">
        What they started there may keep running, and they can open another shell. To stop that, lock them.
      </p>
    </FormDialog>
  );
}

const TRANSFERS: Column<Recording['transfers'][number]>[] = [
  { name: 'Channel', width: '8rem', text: (row) => row.channel },
  { name: 'Size', width: '12rem', text: (row) => row.bytes, cell: (row) => count(row.bytes, 'byte') },
  { name: 'SHA-256', text: (row) => row.sha256, cell: (row) => <code>{row.sha256}</code> },
];

function Details({ recording }: { recording: Recording }) {
  const { id, startedAt, endedAt, command, accessRequest, state } = recording;
  return (
    <Section title="Details">
      <div className="card">
        <Facts
          of={{
            Principal: recording.principal,
            Pod: podOf(recording),
            Container: recording.container,
            Kind: recording.kind,
            Command: command.length > 0 && <Chips items={command.map(showControls)} />,
            Terminal: recording.terminal
              ? 'Yes, so typing is recorded only as far as the terminal showed it'
              : 'No, so any input is recorded',
            Started: <FullTime at={startedAt} />,
            Ended: endedAt && <FullTime at={endedAt} />,
            Duration: endedAt && state === 'complete' && (
              <Duration seconds={(Date.parse(endedAt) - Date.parse(startedAt)) / 1000} />
            ),
            'Exit status': recording.exitStatus ?? (state !== 'live' && 'None was reported'),
            'Access request': accessRequest && <RequestLink id={accessRequest} />,
            'Request ID': <code>{recording.requestId}</code>,
            'Recording ID': <code>{id}</code>,
          }}
        />
      </div>
    </Section>
  );
}

function Replay({ recording }: { recording: Recording }) {
  const [{ t }] = useAddress();
  const [attempt, setAttempt] = useState(0);
  const startAt = t && Number(t) >= 0 && Number.isFinite(Number(t)) ? Number(t) : null;
  if (recording.state === 'unopened') return <Empty icon={VideoOff} title="The cluster never opened this shell" />;
  return (
    <Suspense fallback={<Loading />}>
      <Player
        key={`${t} ${attempt}`}
        recording={recording}
        startAt={startAt}
        onReload={() => setAttempt(attempt + 1)}
      />
    </Suspense>
  );
}

const POLL_MS = 2_000;

export function RecordingPage({ id }: { id: string }) {
  const [dialog, open] = useDialog();
  const mayEnd = useMayLock();
  const source = useQuery({
    queryKey: ['recording', id],
    queryFn: async ({ signal }) => (await request(One, { id }, signal)).recording,
    // A shell that ends makes no revision.
    refetchInterval: (query) => pollEvery(query.state.data?.state === 'live' && POLL_MS)(query),
    gcTime: 0,
  });
  const found = usable(source);
  const endButton = found?.state === 'live' && (
    <Guarded
      decision={mayEnd}
      tone="danger"
      icon={CircleStop}
      onClick={() => open((close) => <EndDialog recording={found} onClose={close} />)}
    >
      End shell
    </Guarded>
  );
  return (
    <Page
      title="Recording"
      back={{ href: '/audit/recordings', label: 'Recordings' }}
      badge={found && <RecordingState state={found.state} />}
      lead={found && `${found.principal} in ${podOf(found)}`}
      actions={endButton}
    >
      <Loaded from={source}>
        {(recording) =>
          recording.state === 'altered' ? (
            // The server has only blanks for the rest, which would read as "no terminal" and "no exit status".
            <Notice tone="bad">
              <strong>What is stored of this recording was altered.</strong> It cannot be replayed, and even whose it is
              cannot be trusted. The audit log has its own records of the shell.
            </Notice>
          ) : (
            <>
              {recording.state === 'interrupted' && (
                <Notice tone="warn">This recording was interrupted, so its last seconds may be missing.</Notice>
              )}
              {recording.endReason && (
                <Notice tone="info">
                  {recording.state === 'unopened' ? 'Why it did not open' : 'Why it ended'}: {recording.endReason}
                </Notice>
              )}
              {recording.transfers.length > 0 && (
                <Section title="Binary transfers" lead="Only their size and hash are kept. They are not in the replay.">
                  <Table
                    label="Binary transfers"
                    rows={recording.transfers}
                    columns={TRANSFERS}
                    rowKey={(row) => `${row.channel} ${row.sha256}`}
                    empty={null}
                  />
                </Section>
              )}
              <Replay recording={recording} />
              <Details recording={recording} />
            </>
          )
        }
      </Loaded>
      {dialog}
    </Page>
  );
}
