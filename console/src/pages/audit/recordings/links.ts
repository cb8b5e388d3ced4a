import { path, withQuery } from '../../../lib/text';

/** With `seconds`, the player opens at that moment. */
export const recordingHref = (id: string, seconds?: number) =>
  withQuery(path`/audit/recordings/${id}`, { t: seconds?.toString() });
