// What is said after a step in a request's life.

import { toast } from 'sonner';
import { count, sentence } from '../../lib/text';
import type { AccessRequest } from './data';

/** A warning stays on the screen until it is dismissed. It outlives the card or dialog that the step may remove. */
export function announce(what: string, warnings: readonly string[]) {
  if (warnings.length === 0) toast(what);
  else toast.warning(what, { description: warnings.map(sentence).join('. '), duration: Infinity, closeButton: true });
}

/** What has become of a request that no longer waits for the caller: who did it, and why. */
export function describeOutcome({ state, approvedBy, approvalsNeeded, closedBy, closedReason }: AccessRequest): string {
  const approvers = new Intl.ListFormat('en').format(approvedBy);
  if (state === 'Pending') {
    const approvals = `It has ${approvedBy.length} of ${count(approvalsNeeded, 'approval')}`;
    return `${approvals}${approvers && `, from ${approvers}`}, and waits for someone else.`;
  }
  if (state === 'Active') return `Approved${approvers && ` by ${approvers}`}, and now active.`;
  if (state === 'Lapsed') return 'Nobody answered it in time.';
  return `${state}${closedBy ? ` by ${closedBy}` : ''}${closedReason ? `: ${closedReason}` : '.'}`;
}
