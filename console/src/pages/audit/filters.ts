// Filters that live in the address. It holds instants, so a link means the same in any time zone. The fields show
// local time.

import { useAddress } from '../../lib/hooks';

export function toLocal(instant: string | number) {
  const date = new Date(instant);
  return Number.isNaN(date.getTime())
    ? ''
    : new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

export const toInstant = (local: string | number) => (local === '' ? '' : new Date(local).toISOString());

export const TIME_FIELD = { type: 'datetime-local', step: 1, max: '9999-12-31T23:59' };

/** `bind` and `time` give the properties that tie a field to one name in the address. */
export function useFilters() {
  const [address, update] = useAddress();
  const bind = (field: string) => ({
    value: address[field] ?? '',
    onChange: (value: string) => update({ [field]: value }),
  });
  const time = (field: string) => ({
    ...TIME_FIELD,
    value: toLocal(address[field] ?? ''),
    onChange: (value: string) => update({ [field]: toInstant(value) }),
  });
  return { address, update, bind, time };
}
