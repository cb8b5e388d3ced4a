// What is said after a step in a request's life.

import { toast } from 'sonner';
import { sentence } from '../../lib/text';

/** A warning stays on the screen until it is dismissed. It outlives the card or dialog that the step may remove. */
export function announce(what: string, warnings: readonly string[]) {
  if (warnings.length === 0) toast(what);
  else toast.warning(what, { description: warnings.map(sentence).join('. '), duration: Infinity, closeButton: true });
}
