import { useEffect } from 'react';
import { refresh } from '../api/cache';
import { useClock } from '../lib/hooks';
import { span } from '../lib/text';

const EXACT = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  hourCycle: 'h23',
});

export const exactTime = (at: string | number) => EXACT.format(new Date(at));

const DATED = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long', hourCycle: 'h23' });
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium' });

/** With its year and time zone, for evidence that may be read long afterwards. */
export const FullTime = ({ at }: { at: string }) => <time dateTime={at}>{DATED.format(new Date(at))}</time>;

export const Day = ({ at }: { at: string }) => (
  <time dateTime={at} title={new Date(at).toString()}>
    {DAY.format(new Date(at))}
  </time>
);

/** `5m ago`, or `in 2h`. */
export function When({ at }: { at: string | null | undefined }) {
  const text = useClock((now) => {
    const past = now - Date.parse(at ?? '');
    if (Math.abs(past) < 5_000) return 'just now';
    return past > 0 ? `${span(past, 1)} ago` : `in ${span(-past, 1)}`;
  });
  return at ? (
    <time dateTime={at} title={new Date(at).toString()}>
      {text}
    </time>
  ) : (
    <span className="muted">—</span>
  );
}

export function TimeLeft({ until }: { until: string }) {
  const text = useClock((now) => span(Date.parse(until) - now, 2));
  const isOver = useClock((now) => now > Date.parse(until));
  // Expiry changes what is allowed without making a revision, so nothing else would announce it.
  useEffect(() => {
    if (!isOver) return;
    void refresh();
    // This machine's clock may be ahead of the server's.
    const timer = setInterval(() => void refresh(), 3_000);
    return () => clearInterval(timer);
  }, [isOver]);
  return (
    <time dateTime={until} title={new Date(until).toString()}>
      {text} left
    </time>
  );
}
