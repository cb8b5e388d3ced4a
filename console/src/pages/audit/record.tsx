// One record of the audit log.

import type { AuditQuery } from '../../gql/graphql';
import { count, sentence } from '../../lib/text';
import { Badge, Chips, type Tone } from '../../ui/Badge';
import { Dialog } from '../../ui/Dialog';
import { Facts } from '../../ui/Page';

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

export function RecordDialog({ record, onClose }: { record: AuditRecord; onClose: () => void }) {
  const code = (text: string) => text && <code>{text}</code>;
  return (
    <Dialog wide title={`Record ${record.id}`} onClose={onClose}>
      <Facts
        of={{
          Time: code(record.time),
          Outcome: <Outcome outcome={record.outcome} />,
          Repeats: record.count > 1 && `This is the last of ${count(record.count, 'refusal')} that it stands for`,
          Principal: record.principal || 'Not identified',
          'Acting for': record.actingFor,
          Action: code(record.action),
          Operation: code(record.operation),
          Resource: record.resource,
          Where: placeOf(record),
          Command: record.command.length > 0 && <Chips items={record.command} />,
          'Decided by': record.binding,
          Reason: record.reason,
          'Policy revision': record.policyVersion,
          'Request ID': code(record.requestId),
          Credential: code(record.credential),
          Client: code(record.client),
        }}
      />
    </Dialog>
  );
}
