import { sentence } from '../../lib/text';
import { Badge, type Tone } from '../../ui/Badge';

const TONES: Record<string, Tone | undefined> = { active: 'good', locked: 'bad', departed: 'warn' };

/** The choices of a filter by status. */
export const STATUS_OPTIONS = [
  ['', 'Any'],
  ['active', 'Active'],
  ['pending', 'Pending'],
  ['locked', 'Locked'],
  ['departed', 'Departed'],
] as const;

/** A lock is put on in Keelward. A departure is what the person's identity provider says. */
export const PersonStatus = ({ status }: { status: string }) => <Badge tone={TONES[status]}>{sentence(status)}</Badge>;
