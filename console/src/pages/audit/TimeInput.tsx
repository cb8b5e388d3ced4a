// A field for a date, with or without a time. The browser's own reads as empty until every part is filled in, so a
// date alone would look like a filter and be none.

import { useState } from 'react';
import { Input } from '../../ui/fields';
import { Notice } from '../../ui/states';
import { FullTime } from '../../ui/Time';
import { parseInstant, toLocalText, type DayEdge } from './times';

interface Props {
  label: string;
  edge: DayEdge;
  /** An instant, so that a link means the same in any zone. A text that is no time is passed on as it was typed. */
  value: string;
  onChange: (value: string) => void;
}

export function TimeInput({ label, edge, value, onChange }: Props) {
  const [typed, setTyped] = useState('');
  const valueOf = (text: string) => parseInstant(text, edge) ?? text.trim();
  const instant = parseInstant(value, edge);
  const written = instant ? toLocalText(instant) : value;
  return (
    <Input
      label={label}
      className="time-input"
      placeholder="YYYY-MM-DD hh:mm"
      hint={instant && <FullTime at={instant} />}
      aria-invalid={value !== '' && !instant}
      // What was typed stays as it is, until a link or the timeline gives another value.
      value={valueOf(typed) === value ? typed : written}
      onChange={(text) => {
        setTyped(text);
        onChange(valueOf(text));
      }}
    />
  );
}

/** Stands in for the results, which would otherwise be for another time than the field shows. */
export const UnreadableTime = ({ text }: { text: string }) => (
  <Notice tone="warn">“{text}” is not a date. Write one as 2030-01-31, or with a time as 2030-01-31 14:30.</Notice>
);
