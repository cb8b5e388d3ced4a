// The fields of a form. Each reads and writes one place in the draft's YAML.

import { createContext, use, useState } from 'react';
import { words } from '../../lib/text';
import { Input, TextArea } from '../../ui/fields';
import { writeDraft, type ReadField } from './draft';

export interface FormText {
  text: string;
  read: ReadField;
  onChange: (text: string) => void;
  isNew: boolean;
}

export const FormContext = createContext<FormText | null>(null);

/** The value at a path such as `spec.role`, and the function that sets it. */
export function useField(dotted: string) {
  const { text, read, onChange } = use(FormContext) as FormText;
  const path = dotted.split('.');
  return [read(path), (value: string | boolean | unknown[]) => onChange(writeDraft(text, path, value))] as const;
}

interface FieldProps {
  at: string;
  label: string;
  hint?: string;
  placeholder?: string;
  suggestions?: string[];
  disabled?: boolean;
}

export function Text({ at, ...rest }: FieldProps) {
  const [value, set] = useField(at);
  return <Input value={typeof value === 'string' ? value : ''} onChange={set} {...rest} />;
}

export type Selected = string | { namespace?: string; name?: string };

const spell = (entry: Selected | null) =>
  typeof entry === 'object' && entry ? `${entry.namespace ?? '*'}/${entry.name ?? '*'}` : entry;

/** It keeps what was typed for as long as that spells the draft's list, or a comma would vanish as soon as it was. */
export function List({
  at,
  parse = (word) => word,
  isLong,
  suggestions,
  ...rest
}: FieldProps & { parse?: (word: string) => Selected; isLong?: boolean }) {
  const [value, set] = useField(at);
  const [typed, setTyped] = useState('');
  const separator = isLong ? '\n' : ', ';
  const spellAll = (entries: (Selected | null)[]) => entries.map(spell).join(separator);
  const stored = Array.isArray(value) ? spellAll(value as Selected[]) : '';
  const shown = spellAll(words(typed).map(parse)) === stored ? typed : stored;
  const onChange = (text: string) => {
    setTyped(text);
    set(words(text).map(parse));
  };
  return isLong ? (
    <TextArea rows={10} value={shown} onChange={onChange} {...rest} />
  ) : (
    <Input value={shown} onChange={onChange} suggestions={suggestions} {...rest} />
  );
}
