// Filters that live in the address, so that they can be sent as a link.

import { useAddress } from '../../lib/hooks';
import { parseInstant } from './times';

/**
 * `bind` gives the properties that tie a field to one name in the address. `values` are what to filter by: without the
 * spaces that come with pasted text, and absent if nothing else is left.
 */
export function useFilters() {
  const [address, update] = useAddress();
  const bind = (field: string) => ({
    value: address[field] ?? '',
    onChange: (value: string) => update({ [field]: value }),
  });
  const values: Record<string, string | undefined> = {};
  for (const [field, value] of Object.entries(address)) {
    if (value?.trim()) values[field] = value.trim();
  }
  return { values, update, bind };
}

interface Period {
  since?: string;
  until?: string;
  /** The text of an end that is no time. Nothing may be listed while there is one. */
  unreadable?: string;
}

/** The instants of the filters `since` and `until`. A date alone takes in the whole of that day. */
export function periodOf(values: Record<string, string | undefined>): Period {
  const since = values.since && parseInstant(values.since, 'start');
  const until = values.until && parseInstant(values.until, 'end');
  if (since === null) return { unreadable: values.since };
  if (until === null) return { unreadable: values.until };
  return { since, until };
}
