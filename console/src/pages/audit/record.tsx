// One record of the audit log.

import { Link } from 'wouter';
import type { AuditQuery } from '../../gql/graphql';
import { count, sentence, span, withQuery } from '../../lib/text';
import { Badge, Chips, type Tone } from '../../ui/Badge';
import { Dialog } from '../../ui/Dialog';
import { Facts } from '../../ui/Page';
import { recordingHref } from './recordings/links';

export type AuditRecord = AuditQuery['audit'][number];

const TONES: Record<string, Tone | undefined> = { allowed: 'good', refused: 'bad', ended: 'warn' };

export const Outcome = ({ outcome }: { outcome: string }) => <Badge tone={TONES[outcome]}>{sentence(outcome)}</Badge>;

export const placeOf = ({
  cluster,
  namespace,
  name,
}: {
  cluster: string;
  namespace?: string | null;
  name?: string | null;
}) => [cluster, namespace, name].filter(Boolean).join(' / ');

export const Duration = ({ seconds }: { seconds: number }) =>
  seconds < 60 ? `${Number(seconds.toFixed(2))}s` : span(seconds * 1000, 3);

/** Leads to what was changed under the request's grant. */
export const RequestLink = ({ id }: { id: string }) => (
  <Link href={withQuery('/requests', { changes: id })}>
    <code>{id}</code>
  </Link>
);

const STREAM_ENDS: Record<string, string | undefined> = {
  closed: 'The stream ended by itself',
  ended: 'Keelward cut the stream',
};

export function RecordDialog({ record, onClose }: { record: AuditRecord; onClose: () => void }) {
  const code = (text: string) => text && <code>{text}</code>;
  return (
    <Dialog wide title={`Record ${record.id}`} onClose={onClose}>
      <Facts
        of={{
          Time: code(record.time),
          Outcome: (
            <>
              <Outcome outcome={record.outcome} /> {STREAM_ENDS[record.outcome]}
            </>
          ),
          Repeats: record.count > 1 && `This is the last of ${count(record.count, 'refusal')} that it stands for`,
          Principal: record.principal || 'Not identified',
          'Acting for': record.actingFor,
          Action: code(record.action),
          Operation: code(record.operation),
          Resource: record.resource,
          Where: placeOf(record),
          Container: record.container,
          Image: code(record.image),
          Command: record.command.length > 0 && <Chips items={record.command} />,
          Duration: typeof record.durationSeconds === 'number' && <Duration seconds={record.durationSeconds} />,
          'Exit status': record.exitStatus,
          Recording: record.recording && <Link href={recordingHref(record.recording)}>{code(record.recording)}</Link>,
          'Recording’s digest': code(record.recordingDigest),
          'Decided by': record.binding,
          'Access request': record.accessRequest && <RequestLink id={record.accessRequest} />,
          Reason: record.reason,
          'Policy revision': record.policyVersion,
          'Request ID': code(record.requestId),
          Credential: code(record.credential),
          'Token’s purpose': record.credentialDescription,
          Client: code(record.client),
        }}
      />
    </Dialog>
  );
}
