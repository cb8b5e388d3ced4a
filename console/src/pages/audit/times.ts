// Reading a time that someone has typed or pasted, and writing one for them to edit.

/** Which instant a date without a time stands for. */
export type DayEdge = 'start' | 'end';

const DATE_AND_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ]+(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|UTC|[+-]\d\d:\d\d)?)?$/;

/** `Date` takes 30 February for a day in March. */
function isInCalendar(day: string) {
  const date = new Date(`${day}T00:00Z`);
  return !Number.isNaN(date.getTime()) && date.toISOString().startsWith(day);
}

/** The instant that a text stands for, or null if it is no time. Without a zone, it is in the browser's own. */
export function parseInstant(text: string, edge: DayEdge): string | null {
  const [, day, time, zone = ''] = DATE_AND_TIME.exec(text.trim().toUpperCase()) ?? [];
  if (!day || !isInCalendar(day)) return null;
  const clock = time?.replace(/^\d:/, '0$&') ?? (edge === 'start' ? '00:00' : '24:00');
  const date = new Date(`${day}T${clock}${zone.replace('UTC', 'Z')}`);
  return Number.isNaN(date.getTime()) ? null : date.toISOString();
}

/** An instant in the browser's zone, such as `2030-01-31 14:30:00`. */
export function toLocalText(instant: string) {
  const date = new Date(instant);
  const shifted = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 19).replace('T', ' ');
}
